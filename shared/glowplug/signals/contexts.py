"""Counts for each context value, such as referrer=search, which is known by a 64-bit hash.

The table is a set-associative cache: a new value replaces the coldest of the WAYS places that its
hash picks. So a field with endless values, such as a session id, cannot evict the busy ones.
"""

from hashlib import blake2b

import numpy as np

from glowplug.config.compiled import compiled
from glowplug.contracts.arrays import Ints, Records
from glowplug.contracts.fields import Context
from glowplug.signals.layout import (
    CONTEXT_COUNTS,
    CONTEXT_WINDOWS,
    COUNTER_HALF_LIFE,
    EMPTY,
    MAX_CONTEXT_VALUES,
)
from glowplug.signals.pairs import add_pair

WAYS = 8
NO_CONTEXT: Ints = np.empty(0, np.int64)


def context_hashes(context: Context) -> Ints:
    """A file gives every value as text, so 1 and "1" are one value, as are true and "True"."""
    if not context:
        return NO_CONTEXT
    digests = (
        blake2b(f"{name}={value}".lower().encode(), digest_size=7)
        for name, value in context.items()
    )
    return np.array([int.from_bytes(digest.digest()) for digest in digests], np.int64)


def blank_contexts() -> Records:
    contexts = np.zeros(MAX_CONTEXT_VALUES, CONTEXT_COUNTS)
    contexts["levels"] = contexts["landmarks"] = -np.inf
    contexts["partners"] = EMPTY
    return contexts


@compiled
def place_of(contexts: Records, value: int) -> int:
    """Returns the place that holds a value, or else the place that it would take."""
    coldest = first = value % (len(contexts) // WAYS) * WAYS
    for place in range(first, first + WAYS):
        if contexts[place]["value"] == value:
            return place
        if contexts[place]["levels"][-1] < contexts[coldest]["levels"][-1]:
            coldest = place
    return coldest


@compiled
def add_context_count(contexts: Records, value: int, row: int, time: float, weight: float) -> None:
    counts = contexts[place_of(contexts, value)]
    levels, landmarks = counts["levels"], counts["landmarks"]
    for at, window in enumerate(CONTEXT_WINDOWS):
        partners, weights = counts["partners"][at], counts["weights"][at]
        if counts["value"] != value:
            levels[at] = landmarks[at] = -np.inf
            partners.fill(EMPTY)
            weights.fill(0)
        half_lives = time / COUNTER_HALF_LIFE[window]
        levels[at] = np.logaddexp2(levels[at], np.log2(weight) + half_lives)
        landmarks[at] = add_pair(
            partners, weights, landmarks[at], row, half_lives, weight, inherit=True
        )
    counts["value"] = value
