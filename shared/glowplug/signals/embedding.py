"""Item embeddings: a random projection, propagated over the graph of items that go together."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from glowplug.catalogue.text import unit
from glowplug.config.compiled import compiled, inlined
from glowplug.contracts.arrays import Floats, Rows
from glowplug.signals.layout import BLANK, EMPTY, TABLE_START, TABLE_WIDTH, TOGETHER, SignalArrays

DIMENSIONS = 128
HOPS = 3
NEIGHBOURS = 32
FAN_OUT = 16


class Embedding(NamedTuple):
    """An item with no vector, or newer than the embedding, reads the BLANK slot: zeros."""

    slot_of: Rows  # [rows when it was fitted]
    vectors: Floats  # [slots, DIMENSIONS], of unit length
    neighbours: Rows  # [slots, NEIGHBOURS], rows, nearest first; EMPTY may be anywhere


def no_embedding() -> Embedding:
    """Returns the embedding to use before the first training."""
    vectors = np.zeros((1, DIMENSIONS), np.float32)
    return Embedding(np.empty(0, np.int32), vectors, np.full((1, NEIGHBOURS), EMPTY, np.int32))


def fit_embedding(signals: SignalArrays, seed: int) -> Embedding:
    """Fits to the signals as they stand, so it knows nothing later than they do.

    With A the `TOGETHER` table and D its row sums, each hop is X ← unit(A D^(−1/2) X − mean).
    """
    slots = int(signals.used[0])
    columns = slice(TABLE_START[TOGETHER], TABLE_START[TOGETHER] + TABLE_WIDTH[TOGETHER])
    partners, weights = signals.partners[:slots, columns], signals.weights[:slots, columns]
    edges = (partners != EMPTY) & (signals.slot_of[partners] != BLANK)
    starts = np.concatenate([[0], np.cumsum(edges.sum(axis=1))])
    # Weights are relative to each slot's own landmark, which normalising by slot cancels.
    shares = weights / np.maximum(weights.max(axis=1, keepdims=True), 1e-30)
    graph = sparse.csr_array(
        (shares[edges], signals.slot_of[partners[edges]], starts), shape=(slots, slots)
    )
    graph.data /= np.sqrt(1 + graph.sum(axis=0))[graph.indices]

    linked = edges.any(axis=1)
    vectors: Floats = np.random.default_rng(seed).standard_normal((slots, DIMENSIONS), np.float32)
    for _ in range(HOPS):
        vectors = unit(graph @ vectors)
        # Without centring, every vector drifts towards the most popular items.
        vectors[linked] -= vectors.sum(axis=0) / max(int(linked.sum()), 1)
        vectors = unit(vectors)
    neighbours = _neighbours(vectors, signals.slot_of, np.ascontiguousarray(partners[:, :FAN_OUT]))
    return Embedding(signals.slot_of.copy(), vectors, neighbours)


@inlined
def dot(vectors: Floats, at: int, others: Floats, other: int) -> float:
    """Takes rows by number, since a view of each would cost more than the product."""
    total = np.float32(0)
    for column in range(vectors.shape[1]):
        total += vectors[at, column] * others[other, column]
    return float(total)


@inlined
def slot_in(slot_of: Rows, row: int) -> int:
    return slot_of[row] if row < len(slot_of) else BLANK


@compiled
def _neighbours(vectors: Floats, slot_of: Rows, partners: Rows) -> Rows:
    """Searches only partners and their partners, so the cost is linear in the items."""
    neighbours = np.full((len(vectors), NEIGHBOURS), EMPTY, np.int32)
    visitor = np.full(len(vectors), BLANK)
    rows = np.empty(FAN_OUT * (FAN_OUT + 1), np.int32)
    distances = np.empty(len(rows), np.float32)
    for slot in range(len(vectors)):
        found, visitor[slot] = 0, slot
        for via in partners[slot]:
            if via == EMPTY:
                break
            for at in range(FAN_OUT + 1):
                row = via if at == FAN_OUT else partners[slot_of[via], at]
                if row != EMPTY and slot_of[row] != BLANK and visitor[slot_of[row]] != slot:
                    visitor[slot_of[row]] = slot
                    rows[found], distances[found] = row, -dot(vectors, slot, vectors, slot_of[row])
                    found += 1
        for rank, at in enumerate(np.argsort(distances[:found])[:NEIGHBOURS]):
            neighbours[slot, rank] = rows[at]
    return neighbours
