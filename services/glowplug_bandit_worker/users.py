"""Takes one partition's events through the step, and routes what comes out."""

import logging
import time
from collections import OrderedDict
from hashlib import sha256

from prometheus_client import Counter

from glowplug.contracts import limits, wire
from glowplug.contracts.answers import Profile, Recommendation
from glowplug.contracts.errors import FormatError
from glowplug.contracts.events import Erasure, Event, Feedback, Import, Request, Tick
from glowplug.step import World, step
from glowplug.streaming.live_shelf import LiveShelf
from glowplug.streaming.log_reading import Record
from glowplug.streaming.processor import Processor
from glowplug.streaming.table import Table
from glowplug.streaming.topics import Topics
from glowplug.users.state import UserState, last_served

log = logging.getLogger(__name__)

EVENTS = Counter("glowplug_events_total", "Records read from the events topic.")
FORWARDED = Counter("glowplug_forwarded_events_total", "Events sent on to their user's partition.")

_MOST_UNPACKED = 32  # Any more would have left the CPU's cache by the time they were packed.
_MOST_EXPIRED_PER_TICK = 1_000
_OUTAGE_SECONDS, _SETTLING_SECONDS = 10, 60
_ANSWERS = (Recommendation, Profile)
_ERASED = b"\xfe"  # No UTF-8 text, and so no user id, starts with this.
_BLANK = UserState()

_read_event = wire.RecordReader[Event](Event)


class Users(Processor):
    def __init__(self, table: Table, topics: Topics, live: LiveShelf) -> None:
        super().__init__(table, topics.dead_letters)
        self._topics = topics
        self._live = live
        # A few states stay unpacked, so that a burst from one user packs theirs once.
        self._changed: dict[bytes, UserState] = {}
        self._records = 0
        self._ticked_at = self._settled_at = 0.0
        states = ((key, row) for key, row in table.rows.items() if not key.startswith(_ERASED))
        served = ((at, key) for key, state in states if (at := last_served(state)))
        self._served_at = OrderedDict((key, float(at)) for at, key in sorted(served))
        # Counting on from the clock keeps `seq` rising even if the changelog has been lost.
        table.checkpoint.sequence = max(table.checkpoint.sequence, time.time_ns() // 1000)

    def process(self, record: Record, now: float) -> None:
        if len(self._changed) >= _MOST_UNPACKED:
            self.flush()
        self._records += 1
        try:
            event = _validated(record)
        except FormatError as error:
            self._refuse(record, str(error), now)
            return
        key = event.user_id.encode()
        is_known = key in self.table.rows
        if not is_known and (home := self._topics.home(key)) != self.table.partition:
            self._forward(record, event, key, home)
            return
        if isinstance(event, Erasure):
            self.table.put(_erasure_key(key), b"%d" % (event.sent_at or record.timestamp))
        elif event.sent_at and event.sent_at <= self._erased_at(key):
            return  # Its user's erasure overtook it while it was being forwarded.
        elif isinstance(event, Import) and (erased_at := self._erased_at(key)):
            # Importing an old export again must not bring the user back.
            event.rows = [row for row in event.rows if (row.time or 0) * 1000 > erased_at]
        self._held_bytes += len(record.value or b"")  # The most that the state can gain from it.
        state = self._state(key)  # Outside the guard: damaged state is not the event's fault.
        try:
            self._apply(key, state, event, now)
        except ValueError as error:
            self._refuse(record, str(error), now, request_id=_request_id(event))
        except Exception as error:
            log.exception("an event broke the step")
            self._refuse(record, f"internal error: {error!r}", now, request_id=_request_id(event))

    def tick(self, now: float) -> None:
        """Counts the silence on stale lists, unless an outage may be hiding their retractions."""
        if now - self._ticked_at > _OUTAGE_SECONDS:
            self._settled_at = now + min(_SETTLING_SECONDS, self._live.rules.silence_seconds)
        self._ticked_at = now
        if now < self._settled_at:
            return
        for _ in range(_MOST_EXPIRED_PER_TICK):
            key, served_at = next(iter(self._served_at.items()), (b"", now))
            if now < served_at + self._live.rules.silence_seconds or self.is_full():
                return
            del self._served_at[key]
            self._apply(key, self._state(key), Tick(user_id=key.decode()), now)

    def flush(self) -> None:
        for key, state in self._changed.items():
            if state == _BLANK:
                self.table.delete(key)
            else:
                self.table.put(key, state.pack())
        EVENTS.inc(self._records)
        self._changed, self._held_bytes, self._records = {}, 0, 0

    def _erased_at(self, key: bytes) -> int:
        """In epoch milliseconds, or 0 if the user never was."""
        return int(self.table.rows.get(_erasure_key(key), 0))

    def _state(self, key: bytes) -> UserState:
        if key in self._changed:
            return self._changed[key]
        packed = self.table.rows.get(key)
        return UserState.unpack(packed) if packed else _BLANK

    def _apply(self, key: bytes, before: UserState, event: Event, now: float) -> None:
        table, topics = self.table, self._topics
        state, outputs = step(before, (event,), World(self._live.shelf, self._live.rules), now)
        if state is not before:
            if key not in self._changed:
                self._held_bytes += len(table.rows.get(key, key))
            self._changed[key] = state
            if isinstance(event, Request):
                self._served_at[key] = state.slates[-1].time
                self._served_at.move_to_end(key)
        for output in outputs:
            if isinstance(output, _ANSWERS):
                topic = topics.profiles if isinstance(output, Profile) else topics.recommendations
                table.send(topic, self._reply_partition(event), key, wire.encode(output))
            else:
                output.seq = table.checkpoint.sequence = table.checkpoint.sequence + 1
                table.send(topics.outcomes, table.partition, key, wire.encode(output))

    def _reply_partition(self, event: Event) -> int:
        wanted: int | None = getattr(event, "reply_partition", None)
        return self.table.partition % limits.REPLY_PARTITIONS if wanted is None else wanted

    def _forward(self, record: Record, event: Event, key: bytes, home: int) -> None:
        """Sends on a record that its producer partitioned some other way.

        A crash can send it twice, so it gets an id by which the second copy is known.
        """
        origin = f"{self.table.checkpoint.input_topic_id}:{record.partition}:{record.offset}"
        event.sent_at = record.timestamp
        if isinstance(event, Feedback):
            event.event_id = event.event_id or origin
        elif isinstance(event, Request):
            event.request_id = event.request_id or origin
        self.table.send(self._topics.events, home, key, wire.encode(event))
        FORWARDED.inc()


def _request_id(event: Event) -> str | None:
    return getattr(event, "request_id", None)


def _erasure_key(user_key: bytes) -> bytes:
    return _ERASED + sha256(user_key).digest()


def _validated(record: Record) -> Event:
    if record.value is not None and len(record.value) > limits.RECORD_BYTES:
        raise FormatError(f"the record is larger than {limits.RECORD_BYTES:,} bytes")
    return _read_event(record.value)
