"""Nearest neighbours by dot product, with faiss."""

import math

import numpy as np

from glowplug.contracts.arrays import Floats, Ints

_MOST_SEARCHED_EXACTLY = 20_000
_PROBED_CELLS = 16


def nearest_neighbours(vectors: Floats, queries: Floats, count: int) -> Ints:
    """(queries, count) rows of `vectors`, nearest first. Among many, the search is approximate."""
    import faiss  # Slow to import, and a small catalogue has no use for it.

    cells = 2 * math.isqrt(len(vectors))
    kind = "Flat" if len(vectors) <= _MOST_SEARCHED_EXACTLY else f"IVF{cells},Flat"
    index = faiss.index_factory(vectors.shape[1], kind, faiss.METRIC_INNER_PRODUCT)
    if not index.is_trained:
        faiss.extract_index_ivf(index).nprobe = _PROBED_CELLS
        index.train(vectors)
    index.add(vectors)
    rows: Ints = index.search(queries, count)[1]
    # Where the probed cells hold too few, the nearest stands in for the rest.
    return np.where(rows < 0, rows[:, :1].clip(0), rows).astype(np.int32)
