"""Runs the three stages for one request."""

from itertools import repeat
from typing import NamedTuple
from zlib import crc32

import numpy as np

from glowplug.arrays import Bools, Floats, Ints
from glowplug.events import Request
from glowplug.policies.base import NO_ARM, Candidates, History, Question
from glowplug.ranking import exploration, reasons
from glowplug.ranking.candidates import eligible_rows, shortlist
from glowplug.ranking.rerank import pool_size, rerank
from glowplug.ranking.shelf import NO_ROWS, Shelf
from glowplug.reactions import NEGATIVE, POSITIVE, VERDICT, Reaction
from glowplug.rules import Rules
from glowplug.state import UserState

_IS_POSITIVE = np.array([reaction in POSITIVE for reaction in Reaction])
_IS_NEGATIVE = np.array([reaction in NEGATIVE for reaction in Reaction])
_IS_VERDICT = np.array([reaction >= VERDICT for reaction in Reaction])


class Picks(NamedTuple):
    """A list, as columns."""

    item_ids: list[str]
    scores: list[float]
    reasons: list[int | str]
    arms: list[int]


def rank(
    shelf: Shelf, rules: Rules, state: UserState, request: Request, policy_name: str, now: float
) -> Picks:
    """Exactly `k` items whenever `k` are eligible, best first."""
    policy = shelf.policy(policy_name)
    history, withheld = _recall(shelf, rules, state, request, policy_name, now)
    liked = history.rows[_IS_POSITIVE.take(history.reactions)]
    eligible = eligible_rows(shelf, request, withheld)
    candidates = shortlist(shelf, request, eligible, liked, policy.prunes)
    open_places = (
        candidates.take(eligible) if len(candidates.extra) else eligible[: candidates.head]
    )
    available = int(np.count_nonzero(open_places))
    if not available:
        return Picks([], [], [], [])

    k = min(request.k, available)
    user_seed = crc32(request.user_id.encode()) if request.seed is None else request.seed
    seed = user_seed << 32 | state.turns
    scores = policy.score(Question(history, candidates, open_places, k, seed))
    places = top(scores.values, open_places, min(pool_size(k), available) if rules.reranks else k)
    values = scores.values[places]
    if rules.reranks:
        disliked = history.rows[_IS_NEGATIVE.take(history.reactions)]
        order, values = rerank(shelf, rules, _rows_at(candidates, places), values, disliked, k)
        places = places[order]

    rows = _rows_at(candidates, places)
    picks = Picks(
        list(map(shelf.model.item_ids.__getitem__, rows.tolist())),
        values.tolist(),
        reasons.explain(shelf, rows, liked, history.favourites)
        if policy.personal
        else reasons.explain(shelf, rows, NO_ROWS, ()),
        list(repeat(NO_ARM, k)) if scores.arms is None else scores.arms[places].tolist(),
    )
    if scores.exploring is not None:
        for position in np.flatnonzero(scores.exploring[places]).tolist():
            picks.reasons[position] = reasons.EXPLORING
    if shelf.last_added_at > max(now - rules.new_item_seconds, 0.0) and (
        positions := exploration.exploring_positions(rules, user_seed, state.turns, k)
    ):
        eligible[rows] = False
        new = exploration.new_rows(shelf, rules, eligible, now)
        chosen = exploration.most_promising(shelf, new, liked, len(positions), seed)
        for position, row in zip(positions, chosen.tolist(), strict=False):
            picks.item_ids[position] = shelf.model.item_ids[row]
            picks.reasons[position] = reasons.EXPLORING
            picks.arms[position] = NO_ARM
    return picks


def top(values: Floats, eligible: Bools, k: int) -> Ints:
    """The places of the `k` highest eligible values, highest first. At least `k` are eligible."""
    values = np.where(eligible, values, -np.inf)
    if k == 1:
        return np.array([values.argmax()])
    kth_highest = np.partition(values, -k)[-k]
    # Taking every tie and sorting stably makes the lower row win, on any processor.
    places: Ints = (values >= kth_highest).nonzero()[0]
    return places[(-values[places]).argsort(kind="stable")[:k]]


def _recall(
    shelf: Shelf, rules: Rules, state: UserState, request: Request, policy_name: str, now: float
) -> tuple[History, Ints]:
    """The user's history in the model's terms, and the rows that it keeps out of this list."""
    rows, facts = shelf.rows(state.index), state.columns()
    if len(rows) and rows.item(rows.argmin()) < 0:
        rows, facts = rows[rows >= 0], facts[rows >= 0]
    reactions, arms = facts["reaction"], facts["arm"]
    if state.policies != (policy_name,):
        own = state.policies.index(policy_name) if policy_name in state.policies else -1
        arms = np.where(facts["policy"] == own, arms, NO_ARM)
    withheld = _IS_VERDICT.take(reactions)
    if request.candidates is None:
        withheld |= facts["time"] > now - rules.rest_seconds
    favourites = request.favourite_categories or state.favourites
    return History(rows, reactions, facts["reward"], arms, favourites), rows[withheld]


def _rows_at(candidates: Candidates, places: Ints) -> Ints:
    return candidates.rows()[places] if len(candidates.extra) else places
