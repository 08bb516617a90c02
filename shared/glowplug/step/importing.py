"""Takes imported history into a user's state, leaving out what it already holds."""

import math
from collections import defaultdict

import numpy as np

from glowplug.config.event_types import event_type
from glowplug.contracts import wire
from glowplug.contracts.answers import Receipt
from glowplug.contracts.events import Import, ImportRow, check_time
from glowplug.contracts.outcomes import Imported
from glowplug.contracts.reactions import Reaction
from glowplug.step.experiments import count_goals
from glowplug.step.feedback import undo
from glowplug.step.world import Output, Result, World
from glowplug.users.rows import EVENTS, UNDOS, Status, UserEvent
from glowplug.users.state import HASH_BYTES, SOURCES, UserState, id_hash, short_hash
from glowplug.users.trimming import trim

_IMPORT = SOURCES.index("import")
_REMEMBERED_BATCHES = 1_000

# What makes two events with no id equal: the item, the type, the time, and whether it is an undo.
_Likeness = tuple[int, int, int, bool]


def take_import(state: UserState, batch: Import, world: World, now: float) -> Result:
    """A row is known by its `event_id`, or else by its number among equal events."""
    # Importing an old export again must not bring an erased user back.
    rows = [row for row in batch.rows if not state.erased_at or (row.time or 0) > state.erased_at]
    fingerprint = short_hash(wire.encode([batch.scale, rows])).to_bytes(HASH_BYTES)
    run = _Run(state.copy(), batch, world, now)
    # A trimmed state no longer knows each of its rows, but it does know the whole batch.
    if not (state.trimmed_until is not None and fingerprint in state.import_hashes):
        for row in rows:
            run.take(row)
        if run.added:
            run.retry_undos()
    outputs = run.outputs
    if run.added:
        before, state = state.events, run.state
        outputs += count_goals(state, batch.user_id, before, world, now)  # For any undos.
        trim(state)
        state.import_hashes = (state.import_hashes + fingerprint)[
            -_REMEMBERED_BATCHES * HASH_BYTES :
        ]
    if batch.request_id and run.added < len(batch.rows):
        known, erased = len(rows) - run.added, len(batch.rows) - len(rows)
        outputs.append(
            Receipt(user_id=batch.user_id, request_id=batch.request_id, known=known, erased=erased)
        )
    return state, outputs


class _Run:
    """One batch. New events are gathered and stored together, which is much quicker."""

    def __init__(self, state: UserState, batch: Import, world: World, now: float) -> None:
        self.outputs: list[Output] = []
        self.added = 0
        self.state, self._batch, self._now = state, batch, now
        self._custom_types = world.rules.event_types | batch.event_types
        self._gathered: list[UserEvent] = []
        self._ids: set[int] = set()
        self._last_rows = {(row.item_id, row.type, row.time): row for row in batch.rows}
        self._equals: defaultdict[_Likeness, list[UserEvent]] = defaultdict(list)
        for event in map(UserEvent._make, EVENTS.array(state.events).tolist()):
            self._equals[_likeness(event, event.status in UNDOS)].append(event)

    def take(self, row: ImportRow) -> None:
        event = self._event_of(row)
        equals = self._equals[_likeness(event, row.undo)]
        if event.id_hash and (event.id_hash in self._ids or self.state.has_seen(event.id_hash)):
            return
        if row.repeat < len(equals) and not (event.id_hash and equals[row.repeat].id_hash):
            is_last = self._last_rows[row.item_id, row.type, row.time] is row
            if not (is_last and _is_correction(event, equals[-1])):
                return
        self._ids.add(event.id_hash)
        equals.append(event)
        self.added += 1
        if row.undo:
            self._store()
            up_to = row.time or math.inf
            self.outputs += undo(
                self.state, self._batch.user_id, event, row.event_id, self._now, up_to
            )
        else:
            self._gathered.append(event)
            self._log(row, event)

    def retry_undos(self) -> None:
        """Exports may come in any order, and so a return before its purchase."""
        self._store()
        state = self.state
        for request in EVENTS.where(state.events, "status", Status.UNMATCHED_UNDO).values():
            events = state.events_of(request.slot).values()
            if any(one.type == request.type and one.time < request.time for one in events):
                state.events = state.events.replace(EVENTS.pack(*request), b"", 1)
                self.outputs += undo(
                    state, self._batch.user_id, request, None, self._now, request.time
                )

    def _event_of(self, row: ImportRow) -> UserEvent:
        check_time(row.time, self._now)
        kind = event_type(row.type, self._custom_types)
        reaction, reward = (
            (kind.reaction, 0.0) if row.undo else kind.judge(row.value, self._batch.scale)
        )
        return UserEvent(
            self.state.slot_of(row.item_id),
            self.state.name_index(row.type),
            reaction,
            kind.hides,
            kind.repeats,
            _IMPORT,
            row.time or 0.0,
            row.value or 0.0,
            reward,
            id_hash(row.event_id),
        )

    def _store(self) -> None:
        packed = b"".join([self.state.events, *(EVENTS.pack(*event) for event in self._gathered)])
        events = EVENTS.array(packed)
        self.state.events = events[np.argsort(events["time"], kind="stable")].tobytes()
        self._gathered = []

    def _log(self, row: ImportRow, event: UserEvent) -> None:
        outcome = self.outputs[-1] if self.outputs else None
        if not isinstance(outcome, Imported):
            outcome = Imported(
                user_id=self._batch.user_id,
                time=self._now,
                source="import",
                item_ids=[],
                reactions=[],
                rewards=[],
                times=[],
            )
            self.outputs.append(outcome)
        trimmed_until = self.state.trimmed_until
        outcome.may_repeat |= trimmed_until is not None and event.time <= trimmed_until
        outcome.item_ids.append(row.item_id)
        outcome.reactions.append(Reaction(event.reaction))
        outcome.rewards.append(event.reward)
        outcome.times.append(event.time)
        outcome.types.append(row.type)
        outcome.values.append(row.value)
        outcome.event_ids.append(row.event_id)
        outcome.contexts.append(row.context)
        outcome.repeats.append(row.repeat)


def _likeness(event: UserEvent, is_undo: bool) -> _Likeness:
    """To the microsecond, as the log and so an export has it."""
    return event.slot, event.type, round(event.time * 1e6), is_undo


def _is_correction(event: UserEvent, known: UserEvent) -> bool:
    """The same rating again, but with another value or on another scale."""
    if event.repeats or known.status != Status.COUNTS:
        return False
    return event.reaction != known.reaction or abs(event.reward - known.reward) > 1e-6
