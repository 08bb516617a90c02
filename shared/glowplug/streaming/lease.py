"""The sole right to write to one partition, which the broker enforces."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from time import monotonic
from typing import Self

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


class LeaseLostError(GlowplugError):
    """Another process has written to the partition, so what this one remembers is stale."""


class Lease:
    """Writes atomic batches to a partition until somebody else claims it.

    A transactional id gives each claimant the same producer id with a higher epoch, and a broker
    refuses batches from an epoch below the highest that it has seen in that partition. That is
    the fence of a Kafka transaction, without the round trips of one.
    """

    def __init__(self, settings: Settings, topic: str, partition: int) -> None:
        self._settings = settings
        self._topic = topic
        self._partition = partition
        self._producer: AIOKafkaProducer | None = None
        self._claimed_at = 0.0
        self._end: int | None = None  # The offset after this holder's last record.

    async def __aenter__(self) -> Self:
        await self.claim()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.release()

    async def claim(self) -> None:
        """Fences every earlier holder. All that they wrote can now be read."""
        await self.release()
        self._producer = clients.async_producer(
            self._settings,
            transactional_id=f"{self._topic}.{self._partition}",
            max_batch_size=clients.MAX_BATCH_BYTES,
        )
        await self._producer.start()
        # From here aiokafka acts as a plain idempotent producer, under the epoch it was given.
        self._producer._txn_manager.transactional_id = None
        self._claimed_at = monotonic()
        await self.write([(_CLAIM_KEY, None)])

    async def renew_if_due(self) -> None:
        if monotonic() - self._claimed_at > _RENEW_SECONDS:
            await self.claim()

    async def write(self, records: Iterable[tuple[bytes, bytes | None]]) -> None:
        """Appends the records as one batch, which Kafka keeps whole or not at all."""
        where = f"partition {self._partition} of {self._topic}"
        if self._producer is None:
            raise LeaseLostError(f"{where} has been released")
        batch = self._producer.create_batch()
        for key, value in records:
            if batch.append(timestamp=None, key=key, value=value) is None:
                raise GlowplugError(f"a write to {where} does not fit one batch")
        count = batch.record_count()
        try:
            sent = await self._producer.send_batch(batch, self._topic, partition=self._partition)
            offset = (await sent).offset
        except ProducerFenced:
            raise LeaseLostError(f"another process has taken over {where}") from None
        if self._end is not None and offset != self._end:
            raise LeaseLostError(f"{where} has been changed by another process")
        self._end = offset + count

    async def release(self) -> None:
        producer, self._producer = self._producer, None
        if producer is not None:
            with suppress(TimeoutError):
                await asyncio.wait_for(producer.stop(), 2)
