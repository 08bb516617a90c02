"""What a list is asked for, and the sources that can answer."""

from typing import NamedTuple

import numpy as np

from glowplug.contracts.arrays import Bools, Doubles, Floats, Ints, Rows
from glowplug.signals.contexts import NO_CONTEXT

SOURCES = ("trending", "again", "follows", "together", "similar", "context", "text", "taste")
TRENDING, AGAIN, FOLLOWS, GOES_WITH, SIMILAR, IN_CONTEXT, TEXT, TASTE = range(len(SOURCES))
NO_SOURCE = len(SOURCES)  # For a candidate that is there only to fill the list.
ALL_SOURCES = (1 << len(SOURCES)) - 1  # A set of sources has one bit for each.

NO_ROWS = np.empty(0, np.int32)
NO_VECTORS = np.empty((0, 0), np.float32)
NO_NEIGHBOURS = np.empty((0, 0), np.int32)


class Query(NamedTuple):
    """Compiled code checks no bounds: every row here needs room in `eligible` and in the signals.

    Arrays must be contiguous, writable and of these types, or numba compiles everything again.
    """

    rows: Rows  # the user's clicks, likes and the like, oldest first
    times: Doubles  # on the signals' clock, as is `now`
    now: float
    eligible: Bools  # [catalogue rows]
    context_items: Rows = NO_ROWS  # the latest history, and never candidates
    context: Ints = NO_CONTEXT  # a hash of each field=value
    text: Floats = NO_VECTORS  # [catalogue rows, any width], or empty if no item has any
    text_neighbours: Rows = NO_NEIGHBOURS  # [trained rows, any number], among the cold items
