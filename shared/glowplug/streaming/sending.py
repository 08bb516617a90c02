"""Writes records to Kafka and waits until it has them."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import zip_longest

from aiokafka import AIOKafkaProducer
from aiokafka.producer.message_accumulator import BatchBuilder

# The topic, the partition, the key and the value.
Outgoing = tuple[str, int, bytes | None, bytes | None]


async def send_all(producer: AIOKafkaProducer, records: Iterable[Outgoing]) -> None:
    """Keeps each partition's order, even past a failure: nothing follows a batch that failed."""
    by_partition: defaultdict[tuple[str, int], list[Outgoing]] = defaultdict(list)
    for record in records:
        by_partition[record[:2]].append(record)
    batches = [_batches(producer, group) for group in by_partition.values()]
    for together in zip_longest(*batches):
        acknowledgements = [
            await producer.send_batch(batch, topic, partition=partition)
            for (topic, partition), batch in zip(by_partition, together, strict=True)
            if batch is not None
        ]
        await asyncio.gather(*acknowledgements)


def _batches(producer: AIOKafkaProducer, records: list[Outgoing]) -> Iterator[BatchBuilder]:
    batch = producer.create_batch()
    for _, _, key, value in records:
        if batch.append(timestamp=None, key=key, value=value) is None:
            yield batch
            batch = producer.create_batch()
            batch.append(timestamp=None, key=key, value=value)
    yield batch
