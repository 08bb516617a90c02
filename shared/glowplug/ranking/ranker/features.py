"""The ranker's features. Each is a plain quantity that is never negative."""

import numpy as np

from glowplug.config.compiled import compiled
from glowplug.contracts.arrays import Floats, Records, Rows
from glowplug.ranking.ranker import similarity as s
from glowplug.ranking.ranker.lift import context_lifts
from glowplug.ranking.ranker.similarity import cosines
from glowplug.ranking.sources import pool as p
from glowplug.ranking.sources.pool import Pool
from glowplug.ranking.sources.visitor import Visitor
from glowplug.signals import layout as c
from glowplug.signals.counters import count, trending_window
from glowplug.signals.embedding import Embedding, slot_in
from glowplug.signals.layout import TOTAL, SignalArrays
from glowplug.signals.pairs import PRIOR
from glowplug.signals.query import SOURCES, Query
from glowplug.signals.units import HOUR, MINUTE

# The ranker sees log(feature + floor): differences well below the floor do not matter.
FLOORS = {
    "trending": {
        "trend": 1e-4,
        "share_2m": 1e-3,
        "share_10m": 3e-4,
        "share_1h": 1e-4,
        "share_6h": 1e-4,
        "share_3d": 1e-4,
        "share_14d": 1e-5,
        "share_60d": 1e-5,
        "entry_share": 3e-4,
    },
    "again": {
        "own_count": 0.5,
        "own_share": 1e-3,
        "own_recent": 0.05,
        "own_decayed": 0.1,
        "own_freshness": 1e-8,
        "own_nearness": 0.02,
        "own_rate": 0.05,
        "own_due": 0.2,
    },
    "follows": {
        "next_last": 3e-3,
        "next_all": 1e-3,
        "fast_last": 3e-3,
        "fast_all": 1e-3,
        "recent_all": 1e-3,
        "recent_flat": 3e-3,
        "recent_seeds": 0.1,
    },
    "together": {
        "together_last": 1e-3,
        "together_all": 5e-4,
        "together_flat": 3e-3,
        "together_seeds": 0.1,
        "two_hops": 1e-4,
    },
    "similar": {
        "neighbour": 0.01,
        "cosine_last": 1.0,
        "cosine_recent": 1.0,
        "cosine_all": 1.0,
        "cosine_best": 1.0,
    },
    "context": {
        "lift_10m": 0.1,
        "lift_6h": 0.1,
        "lift_14d": 0.1,
        "context_10m": 1e-3,
        "context_6h": 1e-3,
        "context_14d": 1e-3,
    },
    "text": {"text_recent": 1.0, "text_all": 1.0, "text_best": 1.0},
    "taste": {"taste": 0.05},
    "item": {"age": 10 * MINUTE, "popularity": 0.5, "repeat_rate": 0.02, "since_visit": 0.1},
    "user": {
        "events": 1.0,
        "moments": 1.0,
        "session_events": 1.0,
        "idle": 10.0,
        "context_items": 1.0,
        "user_repeat_rate": 0.05,
        "site_repeat_rate": 0.05,
        "usual_age": HOUR,
        "usual_popularity": 1.0,
        "last_share": 1e-4,
    },
}
FEATURES = np.dtype([(name, np.float32) for group in FLOORS.values() for name in group])
# The source that each feature needs, or −1.
FEATURE_SOURCE = np.repeat(
    [SOURCES.index(group) if group in SOURCES else -1 for group in FLOORS],
    [len(group) for group in FLOORS.values()],
)
SHARE_PRIOR = 20.0
PROFILE_ITEMS = 256


def as_matrix(features: Records) -> Floats:
    """Returns a view, [candidates, features]."""
    return features.view(np.float32).reshape(len(features), len(FEATURE_SOURCE))


@compiled
def describe_items(features: Records, rows: Rows, signals: SignalArrays, now: float) -> None:
    """Counts are shares of all traffic, so they mean the same by day and by night."""
    levels, window = signals.levels, trending_window(signals, now)
    counts, totals = np.empty(levels.shape[1]), np.empty(levels.shape[1])
    for counter in range(len(totals)):
        totals[counter] = count(levels, TOTAL, counter, now) + SHARE_PRIOR
    site_repeat_rate = count(levels, TOTAL, c.REPEATS_60D, now) / totals[c.RETURNS_60D]
    for at, row in enumerate(rows):
        f, slot = features[at], signals.slot_of[row]
        for counter in range(len(counts)):
            counts[counter] = count(levels, slot, counter, now)
        f["trend"] = counts[window] / totals[window]
        f["share_2m"] = counts[c.EVENTS_2M] / totals[c.EVENTS_2M]
        f["share_10m"] = counts[c.EVENTS_10M] / totals[c.EVENTS_10M]
        f["share_1h"] = counts[c.EVENTS_1H] / totals[c.EVENTS_1H]
        f["share_6h"] = counts[c.EVENTS_6H] / totals[c.EVENTS_6H]
        f["share_3d"] = counts[c.EVENTS_3D] / totals[c.EVENTS_3D]
        f["share_14d"] = counts[c.EVENTS_14D] / totals[c.EVENTS_14D]
        f["share_60d"] = counts[c.EVENTS_60D] / totals[c.EVENTS_60D]
        f["entry_share"] = counts[c.ENTRIES_30M] / totals[c.ENTRIES_30M]
        f["popularity"] = counts[c.EVENTS_60D]
        repeats = counts[c.REPEATS_60D] + PRIOR * site_repeat_rate
        f["repeat_rate"] = repeats / (counts[c.RETURNS_60D] + PRIOR)
        f["site_repeat_rate"] = site_repeat_rate
        f["age"] = max(now - signals.first_seen[slot], 0)


@compiled
def describe_evidence(features: Records, entries: Rows, pool: Pool) -> None:
    for at, entry in enumerate(entries):
        f, e = features[at], pool.evidence[entry]
        f["next_last"], f["next_all"] = e[p.NEXT_LAST], e[p.NEXT_ALL]
        f["fast_last"], f["fast_all"] = e[p.FAST_LAST], e[p.FAST_ALL]
        f["recent_flat"], f["recent_all"] = e[p.RECENT_FLAT], e[p.RECENT_ALL]
        f["recent_seeds"] = e[p.RECENT_SEEDS]
        f["together_last"], f["together_all"] = e[p.TOGETHER_LAST], e[p.TOGETHER_ALL]
        f["together_flat"], f["together_seeds"] = e[p.TOGETHER_FLAT], e[p.TOGETHER_SEEDS]
        f["two_hops"], f["neighbour"] = e[p.TWO_HOPS], e[p.NEIGHBOUR]


@compiled
def describe_context(
    features: Records, entries: Rows, pool: Pool, signals: SignalArrays, query: Query
) -> None:
    lifts = context_lifts(entries, pool, signals, query.context, query.now)
    for at, entry in enumerate(entries):
        f, e = features[at], pool.evidence[entry]
        f["lift_10m"], f["context_10m"] = lifts[0, at], e[p.CONTEXT_SHARE]
        f["lift_6h"], f["context_6h"] = lifts[1, at], e[p.CONTEXT_SHARE + 1]
        f["lift_14d"], f["context_14d"] = lifts[2, at], e[p.CONTEXT_SHARE + 2]


@compiled
def describe_own(features: Records, entries: Rows, pool: Pool, visitor: Visitor) -> None:
    own_total = 1e-9
    for entry in range(visitor.items):
        own_total += pool.evidence[entry, p.OWN_DECAYED]
    for at, entry in enumerate(entries):
        f, e = features[at], pool.evidence[entry]
        if e[p.OWN_COUNT]:
            f["own_count"], f["own_recent"] = e[p.OWN_COUNT], e[p.OWN_RECENT]
            f["own_decayed"], f["own_share"] = e[p.OWN_DECAYED], e[p.OWN_DECAYED] / own_total
            f["own_freshness"] = 1 / (MINUTE + e[p.OWN_LAST_AGE])
            f["own_nearness"] = 1 / e[p.OWN_MOMENTS_AGO]
            f["own_rate"] = e[p.OWN_COUNT] / (e[p.OWN_FIRST_MOMENT] + 1)
            if e[p.OWN_COUNT] > 1:
                rhythm = (e[p.OWN_FIRST_AGE] - e[p.OWN_LAST_AGE]) / (e[p.OWN_COUNT] - 1)
                f["own_due"] = min(e[p.OWN_LAST_AGE] / (rhythm + MINUTE), 10)


@compiled
def describe_user(
    features: Records, signals: SignalArrays, query: Query, pool: Pool, visitor: Visitor
) -> None:
    """These describe the user, and tell the ranker which evidence to trust."""
    log_age = log_popularity = last_share = 0.0
    for seed, row in enumerate(visitor.seeds):
        slot, weight = signals.slot_of[row], visitor.recent[seed]
        seen_at = query.now - pool.evidence[seed, p.OWN_LAST_AGE]
        log_age += weight * np.log1p(max(seen_at - signals.first_seen[slot], 0))
        log_popularity += weight * np.log1p(count(signals.levels, slot, c.EVENTS_60D, query.now))
        last_share += visitor.last[seed] * count(signals.levels, slot, c.EVENTS_1H, query.now)
    last_share /= count(signals.levels, TOTAL, c.EVENTS_1H, query.now) + SHARE_PRIOR
    usual_age, usual_popularity = np.expm1(log_age), np.expm1(log_popularity)
    for f in features:
        f["events"], f["moments"] = visitor.events, visitor.moments
        f["session_events"], f["idle"] = visitor.session_events, visitor.idle
        f["context_items"] = len(query.context_items)
        f["user_repeat_rate"] = (visitor.events - visitor.items) / (visitor.events + 1)
        f["usual_age"], f["usual_popularity"] = usual_age, usual_popularity
        f["last_share"] = last_share
        f["since_visit"] = min(visitor.idle / (f["age"] + MINUTE), 2)


@compiled
def describe_similarity(
    features: Records, rows: Rows, embedding: Embedding, pool: Pool, visitor: Visitor
) -> None:
    own, weightings = _profile(pool, visitor)
    found = cosines(embedding.vectors, _slots(embedding, rows), _slots(embedding, own), weightings)
    for at, f in enumerate(features):
        f["cosine_last"], f["cosine_recent"] = found[at, s.LAST], found[at, s.RECENT]
        f["cosine_all"], f["cosine_best"] = found[at, s.WHOLE], found[at, s.NEAREST]


@compiled
def describe_text(
    features: Records, rows: Rows, text: Floats, pool: Pool, visitor: Visitor
) -> None:
    own, weightings = _profile(pool, visitor)
    found = cosines(text, rows, own, weightings)
    for at, f in enumerate(features):
        f["text_recent"], f["text_best"] = found[at, s.RECENT], found[at, s.NEAREST]
        f["text_all"] = found[at, s.WHOLE]


@compiled
def _profile(pool: Pool, visitor: Visitor) -> tuple[Rows, Floats]:
    """Returns the user's latest items, and their weights in each profile of `cosines`."""
    own = pool.rows[: min(visitor.items, PROFILE_ITEMS)]
    weightings = np.zeros((s.NEAREST, len(own)), np.float32)
    for entry in range(len(own)):
        weightings[s.WHOLE, entry] = pool.evidence[entry, p.OWN_DECAYED]
        if entry < len(visitor.seeds):
            weightings[s.LAST, entry] = visitor.last[entry]
            weightings[s.RECENT, entry] = visitor.recent[entry]
    return own, weightings


@compiled
def _slots(embedding: Embedding, rows: Rows) -> Rows:
    slots = np.empty(len(rows), np.int32)
    for at, row in enumerate(rows):
        slots[at] = slot_in(embedding.slot_of, row)
    return slots
