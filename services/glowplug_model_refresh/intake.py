"""Reads the outcomes, items and placements topics into the event log, a bit at a time."""

import asyncio
import logging
import time
from collections import defaultdict

from aiokafka import AIOKafkaProducer

from glowplug.config.settings import Settings
from glowplug.contracts import wire
from glowplug.contracts.errors import FormatError
from glowplug.contracts.items import Item
from glowplug.contracts.outcomes import Erased, Outcome, Reacted, Shown
from glowplug.contracts.reactions import RATINGS
from glowplug.storage import archive_v1
from glowplug.storage.catalogue_log import append_items
from glowplug.storage.event_log import EventLog
from glowplug.storage.log_rows import Rows
from glowplug.storage.store import Store
from glowplug.streaming.catalogue import item_after
from glowplug.streaming.dead_letters import DEAD_LETTERS, DeadLetter
from glowplug.streaming.log_position import POSITION_FILE, saved_position
from glowplug.streaming.log_reading import Reader, Record, first_after
from glowplug.streaming.outcomes import JunkError, read_outcome
from glowplug.streaming.placements import Definitions
from glowplug.streaming.progress import LOST, report_gap
from glowplug.streaming.topics import Topics
from glowplug_model_refresh import jobs

log = logging.getLogger(__name__)

_PLACEMENTS_FILE = "log/placements.json"
_EXPERIMENTS_FILE = "log/experiments.json"
_FLUSH_BYTES = 32 * 2**20
_FLUSH_SECONDS = 30


class Intake:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        topics: Topics,
        outcomes: Reader,
        items: Reader,
        placements: Reader,
        producer: AIOKafkaProducer,
    ) -> None:
        self.items: dict[str, Item] = {}
        self.position = saved_position(store, topics)
        self.holds_erased_rows = EventLog(store).has_pending_erasures()
        self.untidy_flushes = 0
        self.read_until = 0.0
        self.has_live_ratings = False
        self._store = store
        self._settings = settings
        self._topics = topics
        self._outcomes = outcomes
        self._items = items
        self._placements = placements
        self._definitions = Definitions()
        self._producer = producer
        self._must_migrate = archive_v1.is_present(store)
        self._rows: defaultdict[int, Rows] = defaultdict(Rows)
        self._changed_items: dict[str, Item] = {}  # At first all of them, which is a snapshot.
        self._last_seqs: dict[int, int] = {}
        self._saved: dict[str, bytes] = {}
        self.position.v = 2
        self._flushed_at, self._held_bytes = time.monotonic(), 0
        LOST.labels(topics.outcomes)

    async def find_place(self) -> None:
        offsets = self.position.offsets
        for partition, timestamp in self.position.newest_timestamps.items():
            offsets[partition] = await first_after(
                self._settings, self._topics.outcomes, partition, timestamp, offsets[partition]
            )
        self._outcomes.seek(offsets)

    async def catch_up(self) -> None:
        """Reads all that is there now. If the store fails, it raises and loses nothing."""
        await self._migrate()
        await self._flush_if_due()
        async for records in self._placements.to_end():
            self._definitions.apply(records)
        async for records in self._items.to_end():
            for record in records:
                await self._take_item(record)
        self.read_until = time.time()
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
        self.untidy_flushes += bool(self._rows or self._changed_items)
        for partition, rows in list(self._rows.items()):
            self.holds_erased_rows |= bool(rows.erasures)
            await asyncio.to_thread(EventLog(self._store).append, partition, rows)
            del self._rows[partition]
        if self._changed_items:
            await asyncio.to_thread(append_items, self._store, self._changed_items.values())
            self._changed_items = {}
        await self._save(_PLACEMENTS_FILE, self._definitions.placements)
        await self._save(_EXPERIMENTS_FILE, self._definitions.experiments.by_name)
        await self._save(POSITION_FILE, self.position)
        self._flushed_at, self._held_bytes = time.monotonic(), 0

    async def _save(self, name: str, value: object) -> None:
        if (data := wire.encode(value)) != self._saved.get(name):
            await asyncio.to_thread(self._store.write, name, data)
            self._saved[name] = data

    async def _migrate(self) -> None:
        if self._must_migrate:
            await self._save(POSITION_FILE, self.position)
            log.info("moving the archive into the event log")
            await jobs.in_child(jobs.Migrate(self._settings.store, self._topics.layout.homes))
            self._must_migrate, self.holds_erased_rows = False, True

    async def _flush_if_due(self) -> None:
        is_late = time.monotonic() - self._flushed_at > _FLUSH_SECONDS
        has_erasure = any(rows.erasures for rows in self._rows.values())
        if is_late or has_erasure or self._held_bytes >= _FLUSH_BYTES:
            await self.flush()

    def _take_outcome(self, record: Record) -> None:
        try:
            outcome = read_outcome(record.value, time.time())
        except JunkError as error:  # The evaluator files the dead letter.
            log.warning("refused an outcome: %s", error, extra={"offset": record.offset})
        else:
            if outcome.seq > self._last_seqs.get(record.partition, 0):
                self._last_seqs[record.partition] = outcome.seq
                self._log(record.partition, outcome)
                self._held_bytes += len(record.value or b"")
        self.position.offsets[record.partition] = record.offset + 1
        newest = self.position.newest_timestamps
        newest[record.partition] = max(newest.get(record.partition, 0), record.timestamp)

    def _log(self, partition: int, outcome: Outcome) -> None:
        if outcome.source == "replay" and not isinstance(outcome, Erased):
            return  # Its user is only simulated.
        self._rows[partition].add(outcome)
        if not isinstance(outcome, Shown):
            self.position.changed_at = time.time()
        if isinstance(outcome, Reacted) and outcome.source == "live":
            self.has_live_ratings |= outcome.reaction in RATINGS

    async def _take_item(self, record: Record) -> None:
        try:
            if item := item_after(record.key, record.value, self.items):
                self.items[item.item_id] = self._changed_items[item.item_id] = item
        except FormatError as error:
            if record.offset >= self.position.items_offset:
                letter = wire.encode(DeadLetter.of(record, str(error), time.time()))
                await self._producer.send_and_wait(self._topics.dead_letters, letter, partition=0)
                DEAD_LETTERS.inc()
                self.position.items_offset = record.offset + 1
