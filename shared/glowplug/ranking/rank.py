"""Runs the three stages for one request."""

from zlib import crc32

import msgspec
import numpy as np

from glowplug.config.placements import placement_named
from glowplug.config.rules import Rules
from glowplug.contracts.arrays import NO_ROWS
from glowplug.contracts.events import Request
from glowplug.policies import policy_type
from glowplug.policies.base import NO_ARM
from glowplug.policies.model import Model
from glowplug.ranking import exploration, reasons
from glowplug.ranking.candidates import eligible_rows
from glowplug.ranking.history import read_history, read_query
from glowplug.ranking.reasons import Stored
from glowplug.ranking.rerank import rerank
from glowplug.ranking.scoring import by_policy, by_ranker, ranks_by_signals
from glowplug.ranking.top import top
from glowplug.users.state import UserState


class Picks(msgspec.Struct, array_like=True, gc=False):
    """A list, as columns. State stores it in this form."""

    item_ids: list[str]
    scores: list[float]
    reasons: list[Stored]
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
    placement = placement_named(request.placement)
    rests = placement.rests and request.candidates is None
    resting_since = now - rules.rest_seconds if rests else np.inf
    history, liked = read_history(
        model.catalogue, state, request, policy_name, resting_since, eligible
    )
    is_ranked = policy_name == "default" and ranks_by_signals(model, placement.silence_is_skip)
    reads_signals = is_ranked or policy.reads_signals
    query = read_query(model, state, request, eligible, now) if reads_signals else None
    if query and is_ranked:
        scored = by_ranker(model, request, history, query, seed)
    else:
        scored = by_policy(policy, request, history, liked, eligible, query, seed)
    if scored is None:
        return Picks([], [], [], bytearray())

    question, scores, sources_of = scored
    candidates, k = question.candidates, question.k
    if rules.reranks:
        places, values = rerank(model, rules, question, scores.values)
    else:
        places = top(scores.values, question.eligible, k)
        values = scores.values[places]
    rows = candidates.rows()[places] if len(candidates.extra) else places
    item_ids = model.item_ids
    grounds = (liked, history.favourites) if policy.personal else (NO_ROWS, ())
    picks = Picks(
        [item_ids[row] for row in rows.tolist()],
        values.tolist(),
        reasons.explain(model, rows, sources_of(places), *grounds),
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
