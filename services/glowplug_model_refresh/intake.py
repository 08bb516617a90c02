"""Reads the outcomes topic into the archive, and the items topic into memory, a bit at a time."""

import asyncio
import logging
import time
from typing import Literal

import msgspec
from aiokafka import AIOKafkaProducer

from glowplug.config.settings import Settings
from glowplug.contracts import wire
from glowplug.contracts.errors import FormatError, NewerVersionError
from glowplug.contracts.items import Item
from glowplug.contracts.outcomes import Outcome, Reacted
from glowplug.storage.store import Store
from glowplug.streaming.catalogue import read_item
from glowplug.streaming.dead_letters import DEAD_LETTERS, DeadLetter
from glowplug.streaming.log_reading import Reader, Record, first_after
from glowplug.streaming.progress import LOST, report_gap
from glowplug.streaming.topics import Topics
from glowplug_model_refresh.archive import Archive, Rows

log = logging.getLogger(__name__)

_POSITION_FILE = "archive-position.json"
_FLUSH_ROWS = 500_000
_FLUSH_SECONDS = 30


class Position(msgspec.Struct, kw_only=True):
    """How far the archive has read. It is written after the rows, so it is never ahead of them."""

    v: Literal[1] = 1
    outcomes_topic_id: str
    offsets: dict[int, int] = {}
    # Of each partition's records so far, to tell if a power cut has replaced the log's end.
    newest_timestamps: dict[int, int] = {}
    items_offset: int = 0  # Bad items below this have had their dead letters.
    changed_at: float = 0.0


_read_outcome = wire.RecordReader[Outcome](Outcome)
_read_position = wire.RecordReader[Position](Position)


class Intake:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        topics: Topics,
        outcomes: Reader,
        items: Reader,
        producer: AIOKafkaProducer,
    ) -> None:
        self.items: dict[str, Item] = {}
        self.position = _saved_position(store, topics.layout.shapes[topics.outcomes].topic_id)
        self.segments_written = len(Archive(store).segments())
        # A crash may have come between archiving an erasure and carrying it out.
        self.holds_erased_rows = self.segments_written > 1
        self.has_live_ratings = False
        self._store = store
        self._settings = settings
        self._topics = topics
        self._outcomes = outcomes
        self._items = items
        self._producer = producer
        self._rows = Rows()
        self._saved = wire.encode(self.position)
        self._flushed_at = time.monotonic()
        LOST.labels(topics.outcomes)

    async def find_place(self) -> None:
        offsets = self.position.offsets
        for partition, timestamp in self.position.newest_timestamps.items():
            offsets[partition] = await first_after(
                self._settings, self._topics.outcomes, partition, timestamp, offsets[partition]
            )
        self._outcomes.seek(offsets)

    async def catch_up(self) -> None:
        """Reads all that is there now. Raises OSError, losing nothing, if the store fails."""
        await self._flush_if_due()
        async for records in self._items.to_end():
            for record in records:
                await self._take_item(record)
        async for records in self._outcomes.to_end():
            for record in records:
                expected = self.position.offsets.get(record.partition, 0)
                if record.offset > expected:
                    report_gap(
                        record, expected, await self._outcomes.first_offset(record.partition)
                    )
                self._take_outcome(record)
            await self._flush_if_due()

    async def flush(self) -> None:
        if len(self._rows):
            await asyncio.to_thread(lambda: Archive(self._store).append(self._rows.frame()))
            self.holds_erased_rows |= self._rows.has_erasure
            self.segments_written += 1
            self._rows = Rows()
        if (position := wire.encode(self.position)) != self._saved:
            await asyncio.to_thread(self._store.write, _POSITION_FILE, position)
            self._saved = position
        self._flushed_at = time.monotonic()

    async def _flush_if_due(self) -> None:
        is_late = time.monotonic() - self._flushed_at > _FLUSH_SECONDS
        if is_late or self._rows.has_erasure or len(self._rows) >= _FLUSH_ROWS:
            await self.flush()

    def _take_outcome(self, record: Record) -> None:
        before = len(self._rows)
        try:
            outcome = _read_outcome(record.value)
            self._rows.add(outcome)
            if isinstance(outcome, Reacted) and outcome.source == "live":
                self.has_live_ratings |= outcome.value is not None
        except NewerVersionError:
            raise
        except (FormatError, ValueError) as error:  # The evaluator files the dead letter.
            log.warning("refused an outcome: %s", error, extra={"offset": record.offset})
        self.position.offsets[record.partition] = record.offset + 1
        newest = self.position.newest_timestamps
        newest[record.partition] = max(newest.get(record.partition, 0), record.timestamp)
        if len(self._rows) > before:
            self.position.changed_at = time.time()

    async def _take_item(self, record: Record) -> None:
        try:
            item = read_item(record.key, record.value)
            self.items[item.item_id] = item
        except FormatError as error:
            if record.offset >= self.position.items_offset:
                letter = wire.encode(DeadLetter.of(record, str(error), time.time()))
                await self._producer.send_and_wait(self._topics.dead_letters, letter, partition=0)
                DEAD_LETTERS.inc()
                self.position.items_offset = record.offset + 1


def _saved_position(store: Store, topic_id: str) -> Position:
    try:
        position = _read_position(store.read(_POSITION_FILE))
    except FileNotFoundError:
        return Position(outcomes_topic_id=topic_id)
    if position.outcomes_topic_id != topic_id:  # Another log, whose offsets start again.
        return Position(outcomes_topic_id=topic_id, changed_at=position.changed_at)
    return position
