"""All that rests on private parts of Faust and aiokafka. `test_internals.py` pins each of them.

Faust runs the group membership, the consumer and the agent, with the parts replaced that would
lose events. aiokafka has no public way to write under a producer id that the caller chooses.
"""

import asyncio
import logging
import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import aiokafka
import aiokafka.util
import faust
from aiokafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor
from aiokafka.producer.message_accumulator import BatchBuilder
from faust.app.base import BootStrategy
from faust.tables.manager import TableManager
from faust.types import TP

from glowplug.config.settings import Settings
from glowplug.streaming import clients
from glowplug.streaming.log_reading import Record

# Faust's driver imports a name that aiokafka has dropped. Only its unused producer calls it.
vars(aiokafka.util).setdefault("parse_kafka_version", None)
from faust.transport.drivers import aiokafka as driver  # noqa: E402

# Faust narrates each part's life through the logger of the module that defines the part.
logging.getLogger(__name__).setLevel(logging.WARNING)


class ProducerIdentity(NamedTuple):
    producer_id: int
    epoch: int


def identity_of(producer: aiokafka.AIOKafkaProducer) -> ProducerIdentity:
    """What the broker granted to a transactional producer when it started."""
    return ProducerIdentity(producer._txn_manager.producer_id, producer._txn_manager.producer_epoch)


def assume_identity(producer: aiokafka.AIOKafkaProducer, identity: ProducerIdentity) -> None:
    """Called before `start`, this keeps the producer from asking for a new epoch."""
    producer._txn_manager.set_pid_and_epoch(*identity)


def sign(batch: BatchBuilder, identity: ProducerIdentity, sequence: int) -> None:
    batch._set_producer_state(*identity, sequence)


def retry_for_ever(producer: aiokafka.AIOKafkaProducer) -> None:
    producer._message_accumulator._batch_ttl = math.inf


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
        # These two start empty after each rebalance.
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

    def _new_consumer(self) -> _BatchConsumer:
        return _BatchConsumer(
            self.transport,
            callback=self.topics.on_message,
            on_partitions_revoked=self._on_partitions_revoked,
            on_partitions_assigned=self._on_partitions_assigned,
            beacon=self.beacon,
            loop=self.loop,
        )

    @property
    def kafka(self) -> aiokafka.AIOKafkaConsumer:
        return self.consumer._thread._consumer  # type: ignore[attr-defined]

    def partition(self, number: int) -> aiokafka.TopicPartition:
        return aiokafka.TopicPartition(self.input_topic, number)

    def read_from(self, partition: int, offset: int, rebalance: int) -> None:
        """Starts fetching a partition, unless its assignment has been overtaken."""
        if rebalance == self.rebalancing_count:
            self.kafka.seek(self.partition(partition), offset)
            self.kafka.resume(self.partition(partition))
            self.handed_over[partition] = offset

    async def commit_progress(self, applied: dict[int, int]) -> dict[int, int]:
        """Commits these offsets to the group, and returns each partition's lag behind them."""
        reached, lags = {}, {}
        for number in applied.keys() & self.handed_over.keys():
            # With nothing in between, the consumer's position also passes transaction markers.
            position = await self.kafka.position(self.partition(number))
            is_level = applied[number] == self.handed_over.get(number)
            reached[number] = position if is_level else applied[number]
            end = self.kafka.highwater(self.partition(number)) or 0
            lags[number] = max(end - reached[number], 0)
        if news := dict(reached.items() - self.committed.items()):
            await self.kafka.commit({self.partition(n): offset for n, offset in news.items()})
            self.committed |= news
        return lags

    def on_rebalance_start(self) -> None:
        self.handed_over, self.committed = {}, {}
        super().on_rebalance_start()


class _PausingListener(driver.ConsumerRebalanceListener):
    """Holds every partition paused until `read_from` says where its table left off."""

    async def on_partitions_assigned(self, assigned: Iterable[Any]) -> None:
        self._thread._ensure_consumer().pause(*assigned)
        await super().on_partitions_assigned(assigned)


class _ConsumerInLoop(driver.AIOKafkaConsumerThread):
    """Runs in the agent's loop. Faust's own thread costs each fetch two waits for the GIL."""

    app: BatchApp

    async def start(self) -> None:
        await self._default_start()
        await self.on_thread_started()

    async def on_stop(self) -> None:
        await self._shutdown_thread()

    def _create_consumer(self, loop: asyncio.AbstractEventLoop) -> aiokafka.AIOKafkaConsumer:
        """Faust's own would read records from aborted transactions."""
        return self.app.new_consumer()


class _BatchConsumer(driver.Consumer):
    """Faust's own wraps each message in four tasks, and acknowledges it whatever happens to it."""

    RebalanceListener = _PausingListener
    app: BatchApp

    def _new_consumer_thread(self) -> _ConsumerInLoop:
        return _ConsumerInLoop(self, loop=self.loop, thread_loop=self.loop, beacon=self.beacon)

    async def _drain_messages(self, fetcher: Any) -> None:
        app = self.app
        while not fetcher.should_stop:
            fetched = await app.kafka.getmany(timeout_ms=10_000)
            if by_number := {source.partition: records for source, records in fetched.items()}:
                app.handed_over |= {n: records[-1].offset + 1 for n, records in by_number.items()}
                try:
                    await app.fetches.put(Fetched(app.rebalancing_count, by_number))  # type: ignore[arg-type]
                except asyncio.CancelledError:
                    # A rebalance cancels a put that waits for room, which must not end the loop.
                    if (task := asyncio.current_task()) and task.cancelling():
                        raise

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
