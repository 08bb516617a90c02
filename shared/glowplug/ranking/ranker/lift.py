"""How much more an item is chosen in a context than overall."""

import numpy as np

from glowplug.config.compiled import compiled
from glowplug.contracts.arrays import Doubles, Ints, Rows
from glowplug.ranking.sources.pool import SCRATCH, Pool, entry_of
from glowplug.signals.contexts import place_of
from glowplug.signals.counters import count
from glowplug.signals.layout import CONTEXT_WINDOWS, COUNTER_HALF_LIFE, EMPTY, TOTAL, SignalArrays
from glowplug.signals.pairs import PRIOR

MAX_LIFT = 1e4


@compiled
def context_lifts(
    entries: Rows, pool: Pool, signals: SignalArrays, context: Ints, now: float
) -> Doubles:
    """Returns [context windows, entries]: the product of the values' lifts, as in naive Bayes.

    A lift is the item's count under a value, over what that value's share of all traffic predicts.
    A table knows nothing of counts below its weakest, so both count as at least that.
    """
    lifts, overall = np.empty((len(CONTEXT_WINDOWS), len(entries))), np.empty(len(entries))
    for table, window in enumerate(CONTEXT_WINDOWS):
        for at, entry in enumerate(entries):
            lifts[table, at] = 1
            overall[at] = count(signals.levels, signals.slot_of[pool.rows[entry]], window, now)
        for value in context:
            counts = signals.contexts[place_of(signals.contexts, value)]
            if not value or counts["value"] != value:
                continue
            decay = np.exp2(counts["landmarks"][table] - now / COUNTER_HALF_LIFE[window])
            share = np.exp2(counts["levels"][table] - signals.levels[TOTAL, window])
            weakest = counts["weights"][table, -1] * decay
            for entry in entries:
                pool.evidence[entry, SCRATCH] = weakest
            for rank, row in enumerate(counts["partners"][table]):
                if row != EMPTY:
                    weight = counts["weights"][table, rank]
                    pool.evidence[entry_of(pool, row), SCRATCH] = weight * decay
            for at, entry in enumerate(entries):
                observed, expected = pool.evidence[entry, SCRATCH], share * overall[at]
                lift = (observed + PRIOR) / (max(expected, weakest) + PRIOR)
                lifts[table, at] = min(lifts[table, at] * lift, MAX_LIFT)
    return lifts
