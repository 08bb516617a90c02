"""Pair tables: for each item, a fixed number of partners with decayed weights.

With time in half-lives, a weight is stored as Σ weight · 2^(time − landmark), which is forward
decay. The landmark is moved only when the weights would otherwise outgrow a float.
"""

import numpy as np

from glowplug.config.compiled import compiled
from glowplug.contracts.arrays import Floats, Rows
from glowplug.signals.layout import EMPTY, TABLE_HALF_LIFE, TABLE_START, TABLE_WIDTH, SignalArrays

MAX_HALF_LIVES = 32.0
PRIOR = 3.0  # Pseudo-counts, so that a share of very little evidence is small.


@compiled
def partners_of(
    signals: SignalArrays, table: int, row: int, now: float
) -> tuple[Rows, Floats, float]:
    """Returns partners, strongest first, their weights, and the factor to P(partner | row)."""
    slot = signals.slot_of[row]
    start = end = TABLE_START[table]
    total = 0.0
    while end < start + TABLE_WIDTH[table] and signals.partners[slot, end] != EMPTY:
        total += signals.weights[slot, end]
        end += 1
    decay = np.exp2(signals.landmarks[slot, table] - now / TABLE_HALF_LIFE[table])
    scale = decay / (total * decay + PRIOR)
    return signals.partners[slot, start:end], signals.weights[slot, start:end], scale


@compiled
def add_pair(
    partners: Rows,
    weights: Floats,
    landmark: float,
    partner: int,
    time: float,
    weight: float,
    inherit: bool,
) -> float:
    """Adds to one table, and returns its landmark. Times are in half-lives.

    In a full table a newcomer replaces the weakest partner if it is stronger, and otherwise wears
    it down. That keeps chance pairs out, but lets in a new partner of a busy item only slowly.

    With `inherit` it is unbiased Space-Saving, for counts that must be right in heavy traffic: the
    weakest place gains the weight, and the newcomer takes it with the chance of its share in that.
    Either way, an import of old events evicts next to nothing.
    """
    if time - landmark > MAX_HALF_LIVES:
        decay = np.exp2(landmark - time)
        for at in range(len(weights)):
            weights[at] *= decay
        landmark = time
    weight *= np.exp2(time - landmark)

    at = 0
    while at < len(partners) - 1 and partners[at] != partner and partners[at] != EMPTY:
        at += 1
    if partners[at] == partner:
        weight += weights[at]
    elif inherit:
        if _draw(partner, time) * (weights[at] + weight) > weight:
            partner = partners[at]
        weight += weights[at]
    elif weights[at] > weight:
        weights[at] -= weight
        return landmark
    while at > 0 and weights[at - 1] < weight:
        partners[at], weights[at] = partners[at - 1], weights[at - 1]
        at -= 1
    partners[at], weights[at] = partner, weight
    return landmark


@compiled
def _draw(partner: int, time: float) -> float:
    """Returns a number in 0 to 1 that looks random, and is the same on every worker."""
    return float((time * 104_729.618 + partner * 0.618_033_988_75) % 1)
