"""The sole right to write to one partition, which the broker enforces."""

import math
from collections.abc import Iterable
from time import monotonic

from aiokafka import AIOKafkaProducer
from aiokafka.errors import ProducerFenced

from glowplug.errors import GlowplugError
from glowplug.settings import Settings
from glowplug.streaming import clients

# No UTF-8 text starts with 0xFF, so this is nobody's id.
RESERVED_PREFIX = b"\xff"
_CLAIM_KEY = RESERVED_PREFIX + b"claim"

# Brokers forget an idle producer after a day, and an idle transactional id after a week.
_RENEW_SECONDS = 3 * 3600
_SEQUENCES = 2**31


class LeaseLostError(GlowplugError):
    """Another process has written to the partition, so what this one remembers is stale."""


def lease_producer(settings: Settings) -> AIOKafkaProducer:
    """Carries any number of leases' batches in one request, each under its own producer id."""
    producer = clients.async_producer(
        settings, enable_idempotence=False, acks="all", max_batch_size=clients.MAX_BATCH_BYTES
    )
    # A lease numbers its batches, so they can be retried for as long as Kafka is away.
    producer._message_accumulator._batch_ttl = math.inf
    return producer


class Lease:
    """Writes atomic batches to a partition until somebody else claims it.

    A transactional id gives each claimant the same producer id with a higher epoch, and a broker
    refuses batches from an epoch below the highest that it has seen in that partition. That is
    the fence of a Kafka transaction, without the round trips of one.
    """

    def __init__(
        self, settings: Settings, producer: AIOKafkaProducer, topic: str, partition: int
    ) -> None:
        self.topic = topic
        self.partition = partition
        self._settings = settings
        self._producer = producer
        self._end: int | None = None  # The offset after this holder's last record.

    async def claim(self) -> None:
        """Fences every earlier holder. All that they wrote can now be read."""
        name = f"{self.topic}.{self.partition}"
        claimant = clients.async_producer(self._settings, transactional_id=name)
        async with clients.started(claimant):
            granted = claimant._txn_manager
            self._id_and_epoch = granted.producer_id, granted.producer_epoch
        self._sequence, self._claimed_at = 0, monotonic()
        await self.write([(_CLAIM_KEY, None)])

    async def renew_if_due(self) -> None:
        if monotonic() - self._claimed_at > _RENEW_SECONDS:
            await self.claim()

    async def write(self, records: Iterable[tuple[bytes, bytes | None]]) -> None:
        """Appends the records as one batch, which Kafka keeps whole or not at all."""
        where = f"partition {self.partition} of {self.topic}"
        batch = self._producer.create_batch()
        for key, value in records:
            if batch.append(timestamp=None, key=key, value=value) is None:
                raise GlowplugError(f"a write to {where} does not fit one batch")
        count = batch.record_count()
        batch._set_producer_state(*self._id_and_epoch, self._sequence)
        self._sequence = (self._sequence + count) % _SEQUENCES
        try:
            sent = await self._producer.send_batch(batch, self.topic, partition=self.partition)
            offset = (await sent).offset
        except ProducerFenced:
            raise LeaseLostError(f"another process has taken over {where}") from None
        if self._end is not None and offset != self._end:
            raise LeaseLostError(f"{where} has been changed by another process")
        self._end = offset + count
