"""Takes one partition's outcomes into its table, and posts the totals for Prometheus."""

import time

from glowplug.contracts import wire
from glowplug.contracts.outcomes import Erased, Outcome, Reacted, ReplayStarted, Retracted, Shown
from glowplug.streaming.log_reading import Record
from glowplug.streaming.processor import Processor
from glowplug.streaming.table import Table
from glowplug_evaluator import rows
from glowplug_evaluator.board import Board, Posting
from glowplug_evaluator.reading import JunkError, read_outcome
from glowplug_evaluator.scorecard import Scorecard
from glowplug_evaluator.scoring import Scoring
from glowplug_evaluator.spread import Spread

_SPREAD_PREFIX = b"\xfe"  # No UTF-8 text, and so no user id, starts with this.
_GROWTH_BYTES = 200  # About the most that one commit adds to a row.
_NEW_SPREAD_BYTES = 4_000

_read_card = rows.RowReader(Scorecard)
_read_spread = rows.RowReader(Spread)

_SpreadKey = tuple[float, str, str]


class Scores(Processor):
    def __init__(self, table: Table, board: Board, experiment: str, dead_letters: str) -> None:
        super().__init__(table, dead_letters)
        self._board = board
        self._scoring = Scoring(board.window, experiment)
        self._spreads: dict[bytes, Spread] = {}
        # These wait for the commit, so that a burst costs one packing.
        self._changed: dict[bytes, Scorecard] = {}
        self._choices: dict[_SpreadKey, tuple[set[str], list[str]]] = {}
        self._has_news = True

        self._scoring.totals.expire(board.window, time.time())
        for key, row in table.rows.items():
            if key.startswith(_SPREAD_PREFIX):
                self._spreads[key] = _read_spread(row)
            else:
                self._scoring.count(_read_card(row))

    def process(self, record: Record, now: float) -> None:
        try:
            outcome = read_outcome(record.value, now)
        except JunkError as error:
            self._refuse(record, str(error), now)
            return
        checkpoint = self.table.checkpoint
        if outcome.seq > checkpoint.sequence:
            checkpoint.sequence = outcome.seq
            self._has_news = True
            self._apply(outcome.user_id.encode(), outcome)

    def tick(self, now: float) -> None:
        for key, spread in list(self._spreads.items()):
            if not self._board.window.holds(spread.slice_end, now):
                del self._spreads[key]
                self.table.delete(key)

    def flush(self) -> None:
        if not self._has_news:
            return
        for key, card in self._changed.items():
            self.table.put(key, rows.pack(card))
        for labels, (item_ids, arms) in self._choices.items():
            key = _SPREAD_PREFIX + wire.encode(labels)
            known = self._spreads.get(key) or Spread(*labels)
            self._spreads[key] = known.with_choices(item_ids, arms)
            if self._spreads[key] != known:
                self.table.put(key, rows.pack(self._spreads[key]))
        self._changed, self._held_bytes, self._choices, self._has_news = {}, 0, {}, False

        totals = self._scoring.totals
        totals.expire(self._board.window, time.time())
        copies = {slice_end: sums.copy() for slice_end, sums in totals.items()}
        self._board.post(self.table.partition, Posting(copies, list(self._spreads.values())))

    def close(self) -> None:
        self._board.withdraw(self.table.partition)

    def _apply(self, key: bytes, outcome: Outcome) -> None:
        """`Ignored` changes nothing, as a turn has no reward anyway, and imports never count."""
        scoring = self._scoring
        if isinstance(outcome, Reacted):
            scoring.react(self._card(key) or self._start(key, outcome), outcome)
        elif isinstance(outcome, Shown):
            card = self._card(key) or self._start(key, outcome)
            scoring.show(card, outcome)
            self._note_choices(card.source, outcome)
        elif isinstance(outcome, Retracted):
            if known := self._card(key):
                scoring.retract(known, outcome)
        elif isinstance(outcome, ReplayStarted):
            self._forget(key)
            self._start(key, outcome)
        elif isinstance(outcome, Erased):
            self._forget(key)

    def _card(self, key: bytes) -> Scorecard | None:
        """The user's scorecard, which the next commit saves."""
        card = self._changed.get(key)
        if card is None and (row := self.table.rows.get(key)):
            card = self._changed[key] = _read_card(row)
            self._held_bytes += len(key) + len(row) + _GROWTH_BYTES
        return card

    def _start(self, key: bytes, outcome: Shown | Reacted | ReplayStarted) -> Scorecard:
        card = self._changed[key] = self._scoring.new_card(outcome)
        self._held_bytes += len(key) + _GROWTH_BYTES
        return card

    def _forget(self, key: bytes) -> None:
        if card := self._card(key):
            self._scoring.count(card, -1)
            del self._changed[key]
            self.table.delete(key)

    def _note_choices(self, source: str, shown: Shown) -> None:
        labels = (self._board.window.slice_of(shown.time), source, shown.policy)
        if labels not in self._choices:
            self._choices[labels] = (set(), [])
            self._held_bytes += _NEW_SPREAD_BYTES
        item_ids, arms = self._choices[labels]
        item_ids.update(shown.positions)
        arms += shown.arms
