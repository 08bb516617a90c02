"""The items that sources have touched in one request, with the evidence for each."""

from typing import NamedTuple

import numpy as np

from glowplug.config.compiled import compiled
from glowplug.contracts.arrays import Bools, Floats, Rows
from glowplug.signals.layout import CONTEXT_WINDOWS, EMPTY

# Columns of evidence. A LAST column comes from the user's last moment alone, and an ALL column from
# every seed by its recency. FLAT weighs the seeds alike, and SEEDS is the share that name the item.
(
    TREND,
    OWN_COUNT,
    OWN_RECENT,
    OWN_DECAYED,
    OWN_LAST_AGE,
    OWN_FIRST_AGE,
    OWN_MOMENTS_AGO,
    OWN_FIRST_MOMENT,
    NEXT_LAST,
    NEXT_ALL,
    FAST_LAST,
    FAST_ALL,
    RECENT_FLAT,
    RECENT_SEEDS,
    RECENT_ALL,
    TOGETHER_LAST,
    TOGETHER_ALL,
    TOGETHER_FLAT,
    TOGETHER_SEEDS,
    TWO_HOPS,
    NEIGHBOUR,
    SCRATCH,
    CONTEXT_SHARE,  # and on from it, one column for each context window
) = range(23)
COLUMNS = CONTEXT_SHARE + len(CONTEXT_WINDOWS)


class Pool(NamedTuple):
    """A hash table from row to entry, so a request costs nothing for the catalogue's size."""

    buckets: Rows  # entries, with linear probing; the last element is the number of entries
    rows: Rows  # [entries]
    barred: Bools  # [entries], those that may not be listed
    evidence: Floats  # [entries, COLUMNS]


def new_pool(capacity: int) -> Pool:
    buckets = np.full((2 << capacity.bit_length()) + 1, EMPTY, np.int32)
    buckets[-1] = 0
    rows, barred = np.empty(capacity, np.int32), np.zeros(capacity, np.bool_)
    return Pool(buckets, rows, barred, np.empty((capacity, COLUMNS), np.float32))


@compiled
def entry_of(pool: Pool, row: int) -> int:
    """Returns a row's entry, which starts with no evidence."""
    buckets = pool.buckets
    mask = len(buckets) - 2
    bucket = (row * 40503) & mask
    while buckets[bucket] != EMPTY:
        if pool.rows[buckets[bucket]] == row:
            return int(buckets[bucket])
        bucket = (bucket + 1) & mask
    entry = buckets[bucket] = buckets[-1]
    buckets[-1] += 1
    pool.rows[entry] = row
    for column in range(COLUMNS):
        pool.evidence[entry, column] = 0
    return int(entry)


@compiled
def strongest(pool: Pool, column: int, limit: int) -> Rows:
    """Returns the entries with the most evidence in a column, most first. None is barred."""
    best, scores = np.empty(limit + 1, np.int32), np.empty(limit + 1, np.float32)
    size, bar = 0, 0.0
    for entry in range(pool.buckets[-1]):
        score = pool.evidence[entry, column]
        if score > bar and not pool.barred[entry]:
            at = size
            while at > 0 and scores[at - 1] < score:
                best[at], scores[at] = best[at - 1], scores[at - 1]
                at -= 1
            best[at], scores[at] = entry, score
            size = min(size + 1, limit)
            if size == limit:
                bar = scores[limit - 1]
    return best[:size]
