"""Reads one user's history: their own items, and the seeds that other sources start from."""

from typing import NamedTuple

import numpy as np

from glowplug.config.compiled import compiled
from glowplug.contracts.arrays import Floats, Rows
from glowplug.ranking.sources import pool as p
from glowplug.ranking.sources.pool import Pool, entry_of
from glowplug.signals.increments import SESSION_GAP
from glowplug.signals.query import Query
from glowplug.signals.units import DAY

MAX_SEEDS = 40
OWN_HALF_LIFE = 60 * DAY


class Visitor(NamedTuple):
    """The seeds are the latest distinct items, latest first."""

    seeds: Rows
    last: Floats  # weights of the seeds that sum to 1: even over the last moment
    recent: Floats  # likewise, by 1 / moments ago
    items: int  # distinct; they are the pool's first entries, latest first
    events: int
    moments: int
    session_events: int
    idle: float  # seconds since the last event


@compiled
def read_history(query: Query, pool: Pool) -> Visitor:
    """Puts the user's own items in an empty pool. The context items are a moment at `now`."""
    past = len(query.rows)
    events = past + len(query.context_items)
    moments = session_events = 0
    age, idle, decay, in_session = 0.0, 0.0, 1.0, True
    for at in range(events - 1, -1, -1):
        row = query.rows[at] if at < past else query.context_items[at - past]
        event_age = max(query.now - query.times[at], 0.0) if at < past else 0.0
        if moments == 0 or event_age != age:
            in_session &= event_age - age < SESSION_GAP
            idle = idle if moments else event_age
            moments += 1
            age = event_age
            decay = np.exp2(-age / OWN_HALF_LIFE)
        session_events += in_session
        own = pool.evidence[entry_of(pool, row)]
        if own[p.OWN_COUNT] == 0:
            own[p.OWN_LAST_AGE], own[p.OWN_MOMENTS_AGO] = age, moments
        own[p.OWN_FIRST_AGE], own[p.OWN_FIRST_MOMENT] = age, moments
        own[p.OWN_COUNT] += 1
        own[p.OWN_RECENT] += 1 / moments
        own[p.OWN_DECAYED] += decay

    items = int(pool.buckets[-1])
    seeds = min(items, MAX_SEEDS)
    last, recent = np.empty(seeds, np.float32), np.empty(seeds, np.float32)
    in_last = in_recent = 0.0
    for seed in range(seeds):
        in_last += pool.evidence[seed, p.OWN_MOMENTS_AGO] == 1
        in_recent += pool.evidence[seed, p.OWN_RECENT]
    for seed in range(seeds):
        last[seed] = (pool.evidence[seed, p.OWN_MOMENTS_AGO] == 1) / in_last
        recent[seed] = pool.evidence[seed, p.OWN_RECENT] / in_recent
    return Visitor(pool.rows[:seeds], last, recent, items, events, moments, session_events, idle)
