"""Which counters and pair tables exist, and the arrays that hold them."""

from typing import NamedTuple

import numpy as np

from glowplug.contracts.arrays import Doubles, Floats, Records, Rows
from glowplug.signals.units import DAY, HOUR, MINUTE

# What an increment adds to: a pair table, a kind of item count, or a context value's counts.
# ENTRIES open a session. RETURNS come from users with a history, and REPEATS are those of them on
# an item that the user had before.
NEXT, FAST, RECENT, TOGETHER, EVENTS, ENTRIES, REPEATS, RETURNS, CONTEXT = range(9)

# One value for each pair table.
TABLE_HALF_LIFE = (60 * DAY, HOUR, 3 * HOUR, 60 * DAY)
TABLE_WIDTH = (32, 32, 64, 128)
TABLE_START = tuple(sum(TABLE_WIDTH[:table]) for table in range(len(TABLE_WIDTH)))

# The counters of events come first, shortest half-life first: they are the trending windows.
EVENTS_2M, EVENTS_10M, EVENTS_1H, EVENTS_6H, EVENTS_3D, EVENTS_14D, EVENTS_60D = range(7)
ENTRIES_30M, REPEATS_60D, RETURNS_60D = 7, 8, 9
WINDOWS = 7
COUNTER_KIND = (*[EVENTS] * WINDOWS, ENTRIES, REPEATS, RETURNS)
COUNTER_HALF_LIFE = (
    *(2 * MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, 3 * DAY, 14 * DAY, 60 * DAY),
    *(30 * MINUTE, 60 * DAY, 60 * DAY),
)
LEADERS = 256

# A context value, such as referrer=search, counts its leading items in some of the windows.
CONTEXT_WINDOWS = (EVENTS_10M, EVENTS_6H, EVENTS_14D)
CONTEXT_WIDTH = 128
MAX_CONTEXT_VALUES = 1024
CONTEXT_COUNTS = np.dtype(
    [
        ("value", "i8"),
        ("levels", "f8", (len(CONTEXT_WINDOWS),)),
        ("landmarks", "f8", (len(CONTEXT_WINDOWS),)),
        ("partners", "i4", (len(CONTEXT_WINDOWS), CONTEXT_WIDTH)),
        ("weights", "f4", (len(CONTEXT_WINDOWS), CONTEXT_WIDTH)),
    ]
)

# `partner` is a row in a pair table's increment, else EMPTY. `context` is 0 except for CONTEXT.
INCREMENT = np.dtype(
    [
        ("table", "i4"),
        ("row", "i4"),
        ("partner", "i4"),
        ("weight", "f4"),
        ("time", "f8"),
        ("context", "i8"),
    ]
)

EMPTY = -1
# Two slots belong to no item. BLANK stays empty, so reading an item with no events needs no branch.
BLANK, TOTAL, FIRST_SLOT = range(3)


class SignalArrays(NamedTuple):
    """An item gets a slot at its first event; only `slot_of` grows with the catalogue."""

    slot_of: Rows  # [rows]
    used: Rows  # [1], the number of slots taken
    leaders: Rows  # [WINDOWS, LEADERS], the rows with the highest counts, highest first
    contexts: Records  # of CONTEXT_COUNTS; empty until an event has a context
    first_seen: Doubles  # [slots]
    levels: Doubles  # [slots, counters], see `counters`
    landmarks: Doubles  # [slots, tables], see `pairs`
    partners: Rows  # [slots, all tables' widths], strongest first within each table
    weights: Floats  # as `partners`
