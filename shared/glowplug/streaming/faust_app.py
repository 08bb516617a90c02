"""Faust, with the parts replaced that would lose events or slow them down.

Faust runs the group membership, the consumer's thread, the agent and the timer. Everything that
touches its internals is in this file.
"""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Iterable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import aiokafka
import faust
from aiokafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor
from faust.app.base import BootStrategy
from faust.tables.manager import TableManager
from faust.transport.drivers import aiokafka as driver
from faust.types import TP
from mode.threads import WorkerThread

from glowplug.service import new_loop
from glowplug.settings import Settings
from glowplug.streaming import clients
from glowplug.streaming.log_reading import Record

Result = TypeVar("Result")

# Faust narrates each part's life through the logger of the module that defines the part.
logging.getLogger(__name__).setLevel(logging.WARNING)


class Fetched(NamedTuple):
    """One fetch, by partition. It is void once a later rebalance has begun."""

    rebalance: int
    records: dict[int, list[Record]]


class Assignment(NamedTuple):
    rebalance: int
    partitions: set[int]


class _WithoutProducer(BootStrategy):
    enable_kafka_producer = False  # Faust's own commits an offset even if the send failed.


class BatchApp(faust.App):
    """Hands its agent whole fetches from one topic, from positions that the caller sets."""

    BootStrategy = _WithoutProducer

    def __init__(
        self,
        settings: Settings,
        group: str,
        topic: str,
        on_assigned: Callable[[Assignment], None],
        **consumer_options: Any,
    ) -> None:
        super().__init__(
            group,
            TableManager=_TablesKeptByCaller,
            web_enabled=False,  # It would show the tables to anyone, on every interface.
            topic_disable_leader=True,
            topic_allow_declare=False,
            stream_wait_empty=False,
            broker_session_timeout=settings.session_timeout_seconds,
            loop=asyncio.get_running_loop(),
        )
        self.finalize()
        self.input_topic = topic
        self.on_assigned = on_assigned
        self.new_consumer = partial(
            clients.async_consumer,
            settings,
            partition_assignment_strategy=[StickyPartitionAssignor],
            **clients.group_options(settings, group) | consumer_options,
        )
        # These two belong to the consumer's thread, and start empty after each rebalance.
        self.handed_over: dict[int, int] = {}  # The offset after the last record fetched.
        self.committed: dict[int, int] = {}
        self.fetches = self.channel(maxsize=2)
        self._subscription = self.topic(topic)  # Faust holds its topics weakly.
        self.topics.add(self._subscription)

    async def on_first_start(self) -> None:
        """Makes no data folder: nothing is kept on disk."""

    def on_rebalance_return(self) -> None:
        super().on_rebalance_return()
        self.on_rebalance_end()  # Faust's recovery would have said so.

    def _new_consumer(self) -> "_BatchConsumer":
        return _BatchConsumer(
            self.transport,
            callback=self.topics.on_message,
            on_partitions_revoked=self._on_partitions_revoked,
            on_partitions_assigned=self._on_partitions_assigned,
            beacon=self.beacon,
            loop=self.loop,
        )

    async def with_consumer(
        self, use: Callable[[aiokafka.AIOKafkaConsumer], Coroutine[Any, Any, Result]]
    ) -> Result:
        """Runs `use` in the consumer's thread, the only place where it may be touched."""
        thread = self.consumer._thread  # type: ignore[attr-defined]
        running = asyncio.run_coroutine_threadsafe(use(thread._consumer), thread.thread_loop)
        return await asyncio.wrap_future(running)

    def partition(self, number: int) -> aiokafka.TopicPartition:
        return aiokafka.TopicPartition(self.input_topic, number)

    async def read_from(self, partition: int, offset: int, rebalance: int) -> None:
        """Starts fetching a partition, unless its assignment has been overtaken."""

        async def seek(consumer: aiokafka.AIOKafkaConsumer) -> None:
            if rebalance == self.rebalancing_count:
                consumer.seek(self.partition(partition), offset)
                consumer.resume(self.partition(partition))
                self.handed_over[partition] = offset

        await self.with_consumer(seek)

    async def commit_progress(self, applied: dict[int, int]) -> dict[int, int]:
        """Commits these offsets to the group, and returns each partition's lag behind them."""

        async def commit(consumer: aiokafka.AIOKafkaConsumer) -> dict[int, int]:
            reached, lags = {}, {}
            for number in applied.keys() & self.handed_over.keys():
                # With nothing in between, the consumer's position also passes transaction markers.
                position = await consumer.position(self.partition(number))
                is_level = applied[number] == self.handed_over.get(number)
                reached[number] = position if is_level else applied[number]
                end = consumer.highwater(self.partition(number)) or 0
                lags[number] = max(end - reached[number], 0)
            if news := dict(reached.items() - self.committed.items()):
                await consumer.commit({self.partition(n): offset for n, offset in news.items()})
                self.committed |= news
            return lags

        return await self.with_consumer(commit)

    def on_rebalance_start(self) -> None:
        self.handed_over, self.committed = {}, {}
        super().on_rebalance_start()


class _PausingListener(driver.ConsumerRebalanceListener):
    """Holds every partition paused until `read_from` says where its table left off."""

    async def on_partitions_assigned(self, assigned: Iterable[Any]) -> None:
        self._thread._ensure_consumer().pause(*assigned)
        await super().on_partitions_assigned(assigned)


class _DaemonThread(WorkerThread):
    """Faust's own thread would keep a crashed process alive."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.daemon = True


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    Worker = _DaemonThread
    app: BatchApp

    def _create_consumer(self, loop: asyncio.AbstractEventLoop) -> aiokafka.AIOKafkaConsumer:
        """Faust's own would read records from aborted transactions."""
        return self.app.new_consumer()


class _BatchConsumer(driver.Consumer):
    """Faust's own wraps each message in four tasks, and acknowledges it whatever happens to it."""

    RebalanceListener = _PausingListener
    app: BatchApp

    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, thread_loop=new_loop(), beacon=self.beacon)

    async def _drain_messages(self, fetcher: Any) -> None:
        while not fetcher.should_stop:
            fetched = await self.app.with_consumer(self._fetch)
            if fetched.records:
                # A rebalance cancels a put that is waiting for room, which must not end the loop.
                await asyncio.wait([asyncio.create_task(self.app.fetches.put(fetched))])  # type: ignore[arg-type]

    async def _fetch(self, consumer: aiokafka.AIOKafkaConsumer) -> Fetched:
        fetched = await consumer.getmany(timeout_ms=10_000)
        by_number = {source.partition: records for source, records in fetched.items()}
        self.app.handed_over |= {n: records[-1].offset + 1 for n, records in by_number.items()}
        return Fetched(self.app.rebalancing_count, by_number)

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust's check watches acknowledgements, which are not used."""


class _TablesKeptByCaller(TableManager):
    """Faust's recovery resumes the inputs and then clears the queues, which drops events."""

    app: BatchApp

    async def on_start(self) -> None:
        self._tables_registered.set()

    async def on_rebalance(
        self, assigned: set[TP], revoked: set[TP], newly_assigned: set[TP], generation_id: int = 0
    ) -> None:
        app = self.app
        app.flow_control.resume()  # Clears the queues, so it must come before any input is read.
        await app._fetcher.maybe_start()
        app.on_assigned(Assignment(app.rebalancing_count, {tp.partition for tp in assigned}))
