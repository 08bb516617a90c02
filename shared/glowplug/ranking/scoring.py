"""The second stage: scores from a policy, or from the ranker over all of its sources."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from glowplug.contracts.arrays import NO_ROWS, Bools, Ints
from glowplug.contracts.events import Request
from glowplug.policies.base import Candidates, History, Policy, Question, Scores
from glowplug.policies.favourites import favour
from glowplug.policies.model import Model
from glowplug.policies.taste.policy import Default
from glowplug.policies.trained import HEAD
from glowplug.ranking.candidates import shortlist
from glowplug.ranking.ranker.attribution import explain
from glowplug.ranking.ranker.gathering import find_candidates
from glowplug.ranking.ranker.stored import TASTE_ALONE, TrainedRanker
from glowplug.ranking.sources.taste import TasteSource
from glowplug.ranking.top import top
from glowplug.signals.query import TASTE, Query

_FROM_A_FAVOURITE = 30
_FEW_ELIGIBLE = 200  # So few are all scored, whether or not a source finds them.


class Scored(NamedTuple):
    question: Question
    scores: Scores
    # From places among the candidates: by row, the source that carried it and its seed row or -1.
    sources_of: Callable[[Ints], dict[int, tuple[int, int]]]


def ranks_by_signals(model: Model, is_feed: bool) -> bool:
    """`default` is the ranker, unless taste is the only source with anything to say."""
    ranker = model.cached(TrainedRanker.of)
    return (
        ranker.sources != TASTE_ALONE and (ranker.in_feeds or not is_feed) and bool(model.signals)
    )


def by_policy(
    policy: Policy,
    request: Request,
    history: History,
    liked: Ints,
    eligible: Bools,
    query: Query | None,
    seed: int,
) -> Scored | None:
    """None if nothing is eligible."""
    if request.candidates is not None:
        candidates = Candidates(0, np.flatnonzero(eligible))
    elif policy.prunes and len(eligible) > HEAD:
        candidates = shortlist(policy.model, eligible, liked, history, seed)
    else:
        candidates = Candidates(len(eligible), NO_ROWS)
    is_open = candidates.take(eligible) if len(candidates.extra) else eligible[: candidates.head]
    k = min(request.k, int(np.count_nonzero(is_open)))
    if not k:
        return None
    question = Question(history, candidates, is_open, k, seed, query)
    scores = policy.score(question)
    return Scored(question, scores, lambda _: scores.sources or {})


def by_ranker(
    model: Model, request: Request, history: History, query: Query, seed: int
) -> Scored | None:
    embedding, network, sources, _ = model.cached(TrainedRanker.of)
    signals, eligible = model.signals.arrays, query.eligible
    policy = model.cached(Default)
    taste = TasteSource(policy.liking, policy.taste_of(history)) if sources >> TASTE & 1 else None
    if request.candidates is not None or np.count_nonzero(eligible) <= _FEW_ELIGIBLE:
        fillers = np.flatnonzero(eligible)
    else:
        favoured = (model.catalogue.rows_in([name]) for name in history.favourites)
        fillers = np.concatenate(
            [NO_ROWS, *(rows[eligible[rows]][:_FROM_A_FAVOURITE] for rows in favoured)]
        )
    found = find_candidates(signals, embedding, query, sources, taste, fillers)
    if len(found.rows) < request.k:  # The sources know too little, or too little that is eligible.
        trends = model.signals.trend(np.arange(len(eligible)), query.now)
        fillers = np.concatenate([fillers, top(trends, eligible, request.k)])
        found = find_candidates(signals, embedding, query, sources, taste, fillers)
    if not (size := len(found.rows)):
        return None

    def sources_of(places: Ints) -> dict[int, tuple[int, int]]:
        carriers, seeds = explain(signals, embedding, query, network, found, places)
        reasons = zip(carriers.tolist(), seeds.tolist(), strict=True)
        return dict(zip(found.rows[places].tolist(), reasons, strict=True))

    candidates = Candidates(0, found.rows.astype(np.intp))
    question = Question(history, candidates, np.ones(size, bool), min(request.k, size), seed)
    return Scored(
        question, Scores(favour(model, question, network.score(found.features))), sources_of
    )
