"""Runs the three stages for one request."""

from zlib import crc32

import msgspec
import numpy as np

from glowplug.config.placements import placement_named
from glowplug.config.rules import Rules
from glowplug.contracts.arrays import NO_ROWS
from glowplug.contracts.events import Request
from glowplug.policies import policy_type
from glowplug.policies.base import NO_ARM, Candidates, Question
from glowplug.policies.model import Model
from glowplug.policies.trained import HEAD
from glowplug.ranking import exploration, reasons
from glowplug.ranking.candidates import eligible_rows, shortlist
from glowplug.ranking.history import read_history
from glowplug.ranking.rerank import rerank
from glowplug.ranking.top import top
from glowplug.users.state import UserState


class Picks(msgspec.Struct, array_like=True, gc=False):
    """A list, as columns. State stores it in this form."""

    item_ids: list[str]
    scores: list[float]
    reasons: list[int | str]  # A code from `reasons`, or the id of the liked item.
    arms: bytearray

    def insert(self, position: int, item_id: str, reason: int) -> None:
        """Moves the items from there on down, and drops the last. It takes its place's score."""
        self.item_ids[position:] = [item_id, *self.item_ids[position:-1]]
        self.scores[position:] = [self.scores[position], *self.scores[position:-1]]
        self.reasons[position:] = [reason, *self.reasons[position:-1]]
        self.arms[position:] = [NO_ARM, *self.arms[position:-1]]


def rank(
    model: Model, rules: Rules, state: UserState, request: Request, policy_name: str, now: float
) -> Picks:
    """Exactly `k` items whenever `k` are eligible, best first."""
    policy = model.cached(policy_type(policy_name))
    user_seed = crc32(request.user_id.encode()) if request.seed is None else request.seed
    seed = user_seed << 32 | state.turns

    eligible = eligible_rows(model.catalogue, request, now)
    rests = placement_named(request.placement).rests and request.candidates is None
    resting_since = now - rules.rest_seconds if rests else np.inf
    history, liked = read_history(
        model.catalogue, state, request, policy_name, resting_since, eligible
    )
    if request.candidates is not None:
        candidates = Candidates(0, np.flatnonzero(eligible))
    elif policy.prunes and len(eligible) > HEAD:
        candidates = shortlist(model, eligible, liked, history, seed)
    else:
        candidates = Candidates(len(eligible), NO_ROWS)
    is_open = candidates.take(eligible) if len(candidates.extra) else eligible[: candidates.head]
    k = min(request.k, int(np.count_nonzero(is_open)))
    if not k:
        return Picks([], [], [], bytearray())

    question = Question(history, candidates, is_open, k, seed)
    scores = policy.score(question)

    if rules.reranks:
        places, values = rerank(model, rules, question, scores.values)
    else:
        places = top(scores.values, is_open, k)
        values = scores.values[places]
    rows = candidates.rows()[places] if len(candidates.extra) else places
    item_ids = model.item_ids
    grounds = (liked, history.favourites) if policy.personal else (NO_ROWS, ())
    picks = Picks(
        [item_ids[row] for row in rows.tolist()],
        values.tolist(),
        reasons.explain(model, rows, *grounds),
        bytearray([NO_ARM] * k if scores.arms is None else scores.arms[places].tolist()),
    )
    if scores.exploring is not None:
        for position in scores.exploring[places].nonzero()[0].tolist():
            picks.reasons[position] = reasons.EXPLORING

    if positions := exploration.exploring_positions(model, rules, user_seed, state.turns, k, now):
        eligible[rows] = False
        new = exploration.most_promising(model, rules, eligible, liked, question.rng(), now)
        for position, row in zip(positions, new.tolist(), strict=False):
            picks.insert(position, item_ids[row], reasons.EXPLORING)
    return picks
