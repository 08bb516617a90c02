"""Decayed item counts, and the items that lead them.

A counter is stored as its level, log2 Σ weight · 2^(time / half-life). A level never has to be
decayed, does not depend on the order of its increments, and ranks items alike at every `now`.
"""

import numpy as np

from glowplug.config.compiled import compiled, inlined
from glowplug.contracts.arrays import Doubles, Rows
from glowplug.signals.layout import (
    COUNTER_HALF_LIFE,
    COUNTER_KIND,
    EMPTY,
    LEADERS,
    TOTAL,
    WINDOWS,
    SignalArrays,
)

# A window is long enough once its tenth item has this many events, which ranks it within noise.
TREND_DEPTH = 10
TREND_EVENTS = 10.0


@inlined
def count(levels: Doubles, slot: int, counter: int, now: float) -> float:
    """Returns Σ weight · 2^((time − now) / half-life)."""
    return float(np.exp2(levels[slot, counter] - now / COUNTER_HALF_LIFE[counter]))


@compiled
def trending_window(signals: SignalArrays, now: float) -> int:
    """Returns the shortest window that has enough traffic to rank by, or else the longest."""
    for window in range(WINDOWS - 1):
        row = signals.leaders[window, TREND_DEPTH - 1]
        if row == EMPTY:
            break
        if count(signals.levels, signals.slot_of[row], window, now) >= TREND_EVENTS:
            return window
    return WINDOWS - 1


@compiled
def add_count(signals: SignalArrays, kind: int, row: int, time: float, weight: float) -> None:
    """Adds to every counter of one kind, for an item that has a slot."""
    levels, slot = signals.levels, signals.slot_of[row]
    signals.first_seen[slot] = min(signals.first_seen[slot], time)
    for counter in range(len(COUNTER_KIND)):
        if COUNTER_KIND[counter] == kind:
            level = np.log2(weight) + time / COUNTER_HALF_LIFE[counter]
            levels[slot, counter] = np.logaddexp2(levels[slot, counter], level)
            levels[TOTAL, counter] = np.logaddexp2(levels[TOTAL, counter], level)
            if counter < WINDOWS:
                _promote(signals.leaders[counter], levels[:, counter], signals.slot_of, row)


@compiled
def _promote(leaders: Rows, levels: Doubles, slot_of: Rows, row: int) -> None:
    """Moves a row up to its place. Levels only rise, so the leaders stay exact."""
    level, last = levels[slot_of[row]], leaders[-1]
    if last != EMPTY and levels[slot_of[last]] > level:
        return
    at = 0
    while at < LEADERS - 1 and leaders[at] != row and leaders[at] != EMPTY:
        at += 1
    while at > 0 and levels[slot_of[leaders[at - 1]]] < level:
        leaders[at] = leaders[at - 1]
        at -= 1
    leaders[at] = row
