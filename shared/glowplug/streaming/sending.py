"""Writes records to Kafka and waits until it has them."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable

from aiokafka import AIOKafkaProducer

# The topic, the partition, the key and the value.
Outgoing = tuple[str, int, bytes | None, bytes | None]


async def send_all(producer: AIOKafkaProducer, records: Iterable[Outgoing]) -> None:
    """Keeps each partition's order, even past a failure: nothing follows a batch that failed."""
    by_partition: defaultdict[tuple[str, int], list[Outgoing]] = defaultdict(list)
    for record in records:
        by_partition[record[:2]].append(record)
    await asyncio.gather(*(_send_in_order(producer, group) for group in by_partition.values()))


async def _send_in_order(producer: AIOKafkaProducer, records: list[Outgoing]) -> None:
    topic, partition, _, _ = records[0]
    batch = producer.create_batch()
    for _, _, key, value in records:
        if batch.append(timestamp=None, key=key, value=value) is None:
            await (await producer.send_batch(batch, topic, partition=partition))
            batch = producer.create_batch()
            batch.append(timestamp=None, key=key, value=value)
    await (await producer.send_batch(batch, topic, partition=partition))
