"""Reads topics with plain, group-less consumers."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from time import monotonic
from typing import Any, Protocol

import aiokafka
import kafka

from glowplug.errors import GlowplugError
from glowplug.settings import Settings
from glowplug.streaming import clients

_STALL_SECONDS = 30


class Record(Protocol):
    """What a consumed record offers in both client libraries."""

    topic: str
    partition: int
    offset: int
    key: bytes | None
    value: bytes | None


def read_all(settings: Settings, topic: str) -> Iterator[Record]:
    """Every record that the topic holds now."""
    with clients.consumer(settings, max_poll_records=10_000) as consumer:
        numbers = consumer.partitions_for_topic(topic) or ()
        partitions = [kafka.TopicPartition(topic, number) for number in numbers]
        consumer.assign(partitions)
        ends = consumer.end_offsets(partitions)
        last_progress = monotonic()
        while any(consumer.position(partition) < end for partition, end in ends.items()):
            for records in consumer.poll(timeout_ms=200).values():
                yield from records
                last_progress = monotonic()
            if monotonic() - last_progress > _STALL_SECONDS:
                raise GlowplugError(f"Kafka stopped answering while {topic} was being read")


def read_latest(settings: Settings, topic: str) -> dict[bytes | None, bytes]:
    """What a compacted topic holds now, by key."""
    latest = {record.key: record.value for record in read_all(settings, topic)}
    return {key: value for key, value in latest.items() if value is not None}


@asynccontextmanager
async def reading(
    settings: Settings, topic: str, partition: int = 0, **options: Any
) -> AsyncIterator["PartitionReader"]:
    """Reads one partition from its start."""
    async with clients.async_consumer(settings, **options) as consumer:
        source = aiokafka.TopicPartition(topic, partition)
        consumer.assign([source])
        yield PartitionReader(consumer, source)


class PartitionReader:
    def __init__(self, consumer: aiokafka.AIOKafkaConsumer, source: Any) -> None:
        self._consumer = consumer
        self._source = source

    async def skip_to_end(self) -> None:
        await self._consumer.seek_to_end(self._source)

    async def up_to(self, end: int | None = None) -> AsyncIterator[list[Record]]:
        """Batches of records until the offset `end` is reached; by default, the present end."""
        if end is None:
            end = (await self._consumer.end_offsets([self._source]))[self._source]
        while await self._consumer.position(self._source) < end:
            yield await self.poll(0.2)

    async def poll(self, seconds: float = 60) -> list[Record]:
        """The next records, or none if that long passes without any."""
        fetched = await self._consumer.getmany(timeout_ms=seconds * 1000)
        records: list[Record] = fetched.get(self._source, [])
        return records
