"""The text source: it places items that the signals know too little about."""

import numpy as np

from glowplug.config.compiled import compiled
from glowplug.contracts.arrays import Rows
from glowplug.policies.trained import HEAD
from glowplug.ranking.sources.visitor import Visitor
from glowplug.signals.embedding import dot
from glowplug.signals.layout import COUNTER_HALF_LIFE, EVENTS_60D, SignalArrays
from glowplug.signals.query import Query

COLD_EVENTS = 3.0
LAST_ROWS = 1024  # Items that were added since training come last.

_SEEDS = 3
TEXT_ITEMS = 20
_FOR_WARM_SEEDS = 3  # A long tail of cold items must not crowd out what is known to work.
LEAST_COSINE = 0.3


@compiled
def near_in_text(signals: SignalArrays, query: Query, visitor: Visitor) -> Rows:
    """Cold items that read like the user's latest, and any that read like a cold one of those."""
    size, cold_level = (
        len(query.text),
        np.log2(COLD_EVENTS) + query.now / COUNTER_HALF_LIFE[EVENTS_60D],
    )
    levels, slot_of, text = signals.levels, signals.slot_of, query.text
    wanted = _FOR_WARM_SEEDS
    if len(visitor.seeds) and levels[slot_of[visitor.seeds[0]], EVENTS_60D] <= cold_level:
        wanted = TEXT_ITEMS
    found, cosines = np.full(wanted, -1, np.int32), np.full(wanted, LEAST_COSINE)
    tail = max(size - LAST_ROWS, min(size, HEAD))
    scanned = min(size, HEAD) + size - tail
    for seed in visitor.seeds[:_SEEDS]:
        is_warm = levels[slot_of[seed], EVENTS_60D] > cold_level
        known = query.text_neighbours.shape[1] if seed < len(query.text_neighbours) else 0
        for at in range(scanned + known):
            if at < scanned:
                row = at if at < HEAD else at - HEAD + tail
            else:
                row = query.text_neighbours[seed, at - scanned]
            if (is_warm and levels[slot_of[row], EVENTS_60D] > cold_level) or not query.eligible[
                row
            ]:
                continue
            cosine = dot(text, seed, text, row)
            if cosine > LEAST_COSINE and row != seed and cosine > cosines.min():
                weakest = cosines.argmin()
                found[weakest], cosines[weakest] = row, cosine
    near: Rows = found[found >= 0]
    return near
