"""Runs a processor for each input partition that it owns, losing and repeating nothing."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

from aiokafka.errors import KafkaError
from prometheus_client import Gauge

from glowplug.config.settings import Settings
from glowplug.contracts.errors import GlowplugError
from glowplug.ops.service import until_first_ends
from glowplug.streaming import clients
from glowplug.streaming.internals import Assignment, BatchApp, Fetched
from glowplug.streaming.lease import Lease, lease_producer
from glowplug.streaming.log_reading import Record, first_after
from glowplug.streaming.log_repair import MissingTail
from glowplug.streaming.processor import Processor
from glowplug.streaming.progress import LOST, report_gap
from glowplug.streaming.sending import send_all
from glowplug.streaming.table import Commit, Table
from glowplug.streaming.topics import Topics, watch_topics

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.5
_STOP_SECONDS = 3
_RECORDS_AT_A_STRETCH = 24  # Then a commit that is under way gets its turn in the loop.

LAG = Gauge(
    "glowplug_consumer_lag_records", "Input records not yet applied.", ["topic", "partition"]
)


class Runtime:
    """Any failure ends the process: the next owner recovers from the changelog."""

    def __init__(
        self,
        settings: Settings,
        topics: Topics,
        *,
        group: str,
        source: str,
        changelog: str,
        new_processor: Callable[[Table], Processor],
        output_log: str | None = None,
        **consumer_options: Any,
    ) -> None:
        """`output_log` is a topic of records with a `seq`, whose end is restored if it is lost."""
        self._output_log = output_log
        self._settings = settings
        self._topics = topics
        self._source = source
        self._changelog = changelog
        self._new_processor = new_processor
        self._assignments: asyncio.Queue[Assignment] = asyncio.Queue()
        self._new_app = partial(
            BatchApp, settings, group, source, self._assignments.put_nowait, **consumer_options
        )
        self._assigned: set[int] | None = None
        self._processors: dict[int, Processor] = {}
        self._busy = asyncio.Lock()
        LOST.labels(source)

    def is_ready(self) -> bool:
        return self._assigned is not None and self._assigned <= self._processors.keys()

    async def run(self) -> None:
        """Runs until it fails or is cancelled."""
        self._app = app = self._new_app()
        app.agent(app.fetches, name="apply")(self._agent)
        async with (
            clients.started(clients.async_producer(self._settings)) as self._producer,
            clients.started(lease_producer(self._settings)) as self._lease_producer,
        ):
            try:
                await app.start()
                await until_first_ends(
                    self._follow_assignments(),
                    self._tick(),
                    self._report_progress(),
                    self._await_failure(),
                    watch_topics(self._settings, self._topics),
                )
            finally:
                await self._stop()

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        """Sole use of the tables. A turn that fails never ends, so nothing builds on its mess."""
        await self._busy.acquire()
        yield
        self._busy.release()

    async def _agent(self, stream: Any) -> None:
        async for fetched in stream:
            fetches = [fetched]
            while not stream.channel.empty():
                fetches.append(stream.channel.queue.get_nowait())
            try:
                async with self._turn():
                    await self._apply(fetches)
            except Exception as error:  # Faust would restart the agent, and skip this batch.
                await self._app.crash(error)

    async def _apply(self, fetches: list[Fetched]) -> None:
        backlog: dict[Processor, deque[Record]] = {}
        for rebalance, by_partition in fetches:
            if rebalance == self._app.rebalancing_count:
                for partition, fetched in by_partition.items():
                    backlog.setdefault(self._processors[partition], deque()).extend(fetched)
        await self._fill_batch(backlog)
        while rest := {processor: records for processor, records in backlog.items() if records}:
            batch, backlog = _seal(backlog), rest
            # The next batch is worked on while Kafka takes this one, and commits only after it.
            await asyncio.gather(self._commit(batch), self._fill_batch(backlog))
        await self._commit(_seal(backlog))

    async def _fill_batch(self, backlog: dict[Processor, deque[Record]]) -> None:
        for processor, records in backlog.items():
            await self._process(processor, records)

    async def _process(self, processor: Processor, records: deque[Record]) -> None:
        checkpoint = processor.table.checkpoint
        if records[0].offset > checkpoint.next_offset:
            await self._check_for_gap(records[0], checkpoint.next_offset)
        while records and not processor.is_full():
            record = records.popleft()
            if record.offset >= checkpoint.next_offset:
                processor.process(record, time.time())
                checkpoint.next_offset = record.offset + 1
                checkpoint.newest_timestamp = max(checkpoint.newest_timestamp, record.timestamp)
            elif record.timestamp > checkpoint.newest_timestamp:
                raise GlowplugError(f"{record.topic} has lost its end; restart to go on from there")
            if len(records) % _RECORDS_AT_A_STRETCH == _RECORDS_AT_A_STRETCH - 1:
                await asyncio.sleep(0)

    async def _commit(self, batch: dict[Lease, Commit]) -> None:
        """Makes a batch take effect, in an order that a crash cannot break."""
        # 1. The changed rows, the input position and the outputs go to the changelog in one
        #    fenced, atomic batch. Before this nothing has happened; after it, everything has.
        writes = [lease.write(commit.records) for lease, commit in batch.items()]
        await (writes[0] if len(writes) == 1 else asyncio.gather(*writes))  # A task costs time.
        # 2. The outputs go out. Until the next commit replaces this checkpoint, a new owner would
        #    find them there and send them again.
        await send_all(self._producer, (out for commit in batch.values() for out in commit.outbox))

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            async with self._turn():
                for processor in self._processors.values():
                    await processor.table.lease.renew_if_due()
                    processor.tick(time.time())
                await self._commit(_seal(self._processors.values()))

    async def _follow_assignments(self) -> None:
        """Recovers new partitions one by one, while those that it already had go on serving."""
        while True:
            rebalance, self._assigned = await self._assignments.get()
            async with self._turn():
                for partition in self._processors.keys() - self._assigned:
                    self._give_up(partition)
            for partition in sorted(self._assigned, key=lambda n: n not in self._processors):
                if rebalance != self._app.rebalancing_count:
                    break
                if partition not in self._processors:
                    await self._take_over(partition)
                offset = self._processors[partition].table.checkpoint.next_offset
                self._app.read_from(partition, offset, rebalance)

    async def _take_over(self, partition: int) -> None:
        started = time.monotonic()
        lease = Lease(self._settings, self._lease_producer, self._changelog, partition)
        source_id = self._topics.layout.shapes[self._source].topic_id
        if self._output_log and partition < self._topics.layout.homes:
            tail = await MissingTail.of(self._settings, self._output_log, partition)
            table = await Table.recover(self._settings, lease, source_id, tail.take_from)
            await send_all(self._producer, tail.records)
        else:
            table = await Table.recover(self._settings, lease, source_id)
        await self._find_place(table)
        # It reads every row, and the loop must go on with heartbeats and the other partitions.
        processor = await asyncio.to_thread(self._new_processor, table)
        async with self._turn():
            self._processors[partition] = processor
            await self._commit(_seal([processor]))
        seconds = round(time.monotonic() - started, 2)
        details = {"partition": partition, "rows": len(table.rows), "seconds": seconds}
        log.info("took over a partition", extra=details)

    async def _find_place(self, table: Table) -> None:
        """The checkpoint says where to read on, unless Kafka has lost it or what it points to."""
        checkpoint, partition = table.checkpoint, table.partition
        if not checkpoint.next_offset:
            source = self._app.partition(partition)
            applied = await self._app.kafka.committed(source)
            if applied:  # Reading those records again would send their outputs twice.
                checkpoint.next_offset = applied
                checkpoint.newest_timestamp = time.time_ns() // 10**6
                log.error("the changelog is lost, so rows start afresh", extra={"at": str(source)})
            return
        place = await first_after(
            self._settings,
            self._source,
            partition,
            checkpoint.newest_timestamp,
            checkpoint.next_offset,
        )
        if place < checkpoint.next_offset:
            details = {"partition": partition, "records": checkpoint.next_offset - place}
            log.error("Kafka has lost records that were already applied", extra=details)
            checkpoint.next_offset = place

    def _give_up(self, partition: int) -> None:
        self._processors.pop(partition).close()
        with suppress(KeyError):
            LAG.remove(self._source, str(partition))

    async def _check_for_gap(self, record: Record, expected: int) -> None:
        source = self._app.partition(record.partition)
        starts = await self._app.kafka.beginning_offsets([source])
        report_gap(record, expected, starts[source])

    async def _report_progress(self) -> None:
        """Exports the lag and commits the group's offsets, which people and tools read."""
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            async with self._turn():
                applied = {n: p.table.checkpoint.next_offset for n, p in self._processors.items()}
            with suppress(KafkaError):
                for partition, lag in (await self._app.commit_progress(applied)).items():
                    if partition in self._processors:
                        LAG.labels(self._source, str(partition)).set(lag)

    async def _await_failure(self) -> None:
        await self._app.wait_until_stopped()
        raise self._app.crash_reason or GlowplugError("Faust stopped")

    async def _stop(self) -> None:
        """Leaves the group, so that the others need not wait for a timeout."""
        await clients.stop(self._app, _STOP_SECONDS)
        for partition in list(self._processors):
            self._give_up(partition)


def _seal(processors: Iterable[Processor]) -> dict[Lease, Commit]:
    """Closes the batch, leaving out the partitions that have nothing to commit."""
    batch = {}
    for processor in processors:
        processor.flush()
        if (commit := processor.table.seal()).records:
            batch[processor.table.lease] = commit
    return batch
