"""Candidate sources. Each adds its evidence to the pool."""

import numpy as np

from glowplug.config.compiled import compiled
from glowplug.contracts.arrays import Bools, Ints
from glowplug.ranking.sources import pool as p
from glowplug.ranking.sources.pool import Pool, entry_of, strongest
from glowplug.ranking.sources.visitor import Visitor
from glowplug.signals.contexts import place_of
from glowplug.signals.counters import count, trending_window
from glowplug.signals.embedding import Embedding, slot_in
from glowplug.signals.layout import (
    CONTEXT_WINDOWS,
    COUNTER_HALF_LIFE,
    EMPTY,
    FAST,
    NEXT,
    RECENT,
    TOGETHER,
    TOTAL,
    WINDOWS,
    SignalArrays,
)
from glowplug.signals.pairs import PRIOR, partners_of

TRENDING_ITEMS = 60
LONGER_TRENDING_ITEMS = 20
SHORT_SEEDS = 8  # Sources that look at the present start from only this many.
HOP_ITEMS = 16
HOP_PARTNERS = 32


@compiled
def add_trending(pool: Pool, signals: SignalArrays, eligible: Bools, now: float) -> None:
    """Touches the leaders of the trending window, and a few from the windows on either side."""
    chosen = trending_window(signals, now)
    total = count(signals.levels, TOTAL, chosen, now) + PRIOR
    for window in range(max(chosen - 1, 0), min(chosen + 3, WINDOWS)):
        wanted = TRENDING_ITEMS if 0 <= window - chosen <= 1 else LONGER_TRENDING_ITEMS
        for row in signals.leaders[window]:
            if row == EMPTY or wanted == 0:
                break
            if row < len(eligible) and eligible[row]:
                share = count(signals.levels, signals.slot_of[row], chosen, now) / total
                pool.evidence[entry_of(pool, row), p.TREND] = max(share, 1e-12)
                wanted -= 1


@compiled
def add_follows(pool: Pool, signals: SignalArrays, visitor: Visitor, now: float) -> None:
    """Adds Σ seed's weight · P(item | seed), by what came next, and came soon after of late."""
    evidence = pool.evidence
    for table, last, recent in ((NEXT, p.NEXT_LAST, p.NEXT_ALL), (FAST, p.FAST_LAST, p.FAST_ALL)):
        for seed, row in enumerate(visitor.seeds[:SHORT_SEEDS]):
            partners, weights, scale = partners_of(signals, table, row, now)
            for at, partner in enumerate(partners):
                entry, share = entry_of(pool, partner), weights[at] * scale
                evidence[entry, last] += visitor.last[seed] * share
                evidence[entry, recent] += visitor.recent[seed] * share
    # What the users who had the same items are choosing now: this is taste, even for new items.
    for seed, row in enumerate(visitor.seeds):
        partners, weights, scale = partners_of(signals, RECENT, row, now)
        for at, partner in enumerate(partners):
            entry, share = entry_of(pool, partner), weights[at] * scale
            evidence[entry, p.RECENT_ALL] += visitor.recent[seed] * share
            evidence[entry, p.RECENT_FLAT] += np.sqrt(share) / len(visitor.seeds)
            evidence[entry, p.RECENT_SEEDS] += 1 / len(visitor.seeds)


@compiled
def add_together(pool: Pool, signals: SignalArrays, visitor: Visitor, now: float) -> None:
    """Adds a random walk from the seeds over the `TOGETHER` table: one hop, and then a second."""
    evidence = pool.evidence
    for seed, row in enumerate(visitor.seeds):
        partners, weights, scale = partners_of(signals, TOGETHER, row, now)
        for at, partner in enumerate(partners):
            entry, share = entry_of(pool, partner), weights[at] * scale
            evidence[entry, p.TOGETHER_LAST] += visitor.last[seed] * share
            evidence[entry, p.TOGETHER_ALL] += visitor.recent[seed] * share
            evidence[entry, p.TOGETHER_FLAT] += np.sqrt(share) / len(visitor.seeds)
            evidence[entry, p.TOGETHER_SEEDS] += visitor.recent[seed]

    for via in strongest(pool, p.TOGETHER_ALL, HOP_ITEMS):
        partners, weights, scale = partners_of(signals, TOGETHER, pool.rows[via], now)
        scale *= evidence[via, p.TOGETHER_ALL]
        for at, partner in enumerate(partners[:HOP_PARTNERS]):
            evidence[entry_of(pool, partner), p.TWO_HOPS] += weights[at] * scale


@compiled
def add_similar(pool: Pool, embedding: Embedding, visitor: Visitor) -> None:
    """Adds Σ seed's weight / (10 + rank) over the seeds' nearest neighbours."""
    for seed, row in enumerate(visitor.seeds[:SHORT_SEEDS]):
        for rank, neighbour in enumerate(embedding.neighbours[slot_in(embedding.slot_of, row)]):
            if neighbour != EMPTY:
                entry = entry_of(pool, neighbour)
                pool.evidence[entry, p.NEIGHBOUR] += visitor.recent[seed] / (10 + rank)


@compiled
def add_context(pool: Pool, signals: SignalArrays, context: Ints, now: float) -> None:
    """Adds, for each window, the highest P(item | value) among the context's values."""
    for value in context:
        counts = signals.contexts[place_of(signals.contexts, value)]
        if not value or counts["value"] != value:
            continue
        for at, window in enumerate(CONTEXT_WINDOWS):
            half_lives, column = now / COUNTER_HALF_LIFE[window], p.CONTEXT_SHARE + at
            events = np.exp2(counts["levels"][at] - half_lives)
            scale = np.exp2(counts["landmarks"][at] - half_lives) / (events + 10 * PRIOR)
            for rank, row in enumerate(counts["partners"][at]):
                if row != EMPTY:
                    entry, share = entry_of(pool, row), counts["weights"][at, rank] * scale
                    pool.evidence[entry, column] = max(pool.evidence[entry, column], share)
