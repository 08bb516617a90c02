"""What the catalogue says about each item: its categories and its year."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from glowplug.contracts.arrays import Floats, Ints
from glowplug.contracts.items import ItemDetails

# A category's mean leans towards the mean of all items as if that were this many more members.
_PRIOR_MEMBERS = 2.0


@dataclass(frozen=True)
class Features:
    """`shares` is (items, categories); a row sums to 1, or to 0 for an item with no category."""

    column_of: dict[str, int]
    shares: sparse.csr_array
    years: Floats  # (items,) 0 where it is not known

    @classmethod
    def of(cls, items: Sequence[ItemDetails], known: Sequence[str] = ()) -> Self:
        """The `known` categories keep their columns, and new ones follow in order of name."""
        named = {name for item in items for name in item.categories}
        column_of = {name: i for i, name in enumerate([*known, *sorted(named.difference(known))])}
        columns = [sorted({column_of[name] for name in item.categories}) for item in items]
        counts = np.array([len(row) for row in columns], dtype=np.int32)
        shares = sparse.csr_array(
            (
                np.repeat(1 / np.maximum(counts, 1), counts).astype(np.float32),
                np.array([column for row in columns for column in row], dtype=np.int32),
                np.concatenate(([0], counts.cumsum())).astype(np.int32),
            ),
            shape=(len(items), len(column_of)),
        )
        return cls(column_of, shares, np.array([item.year or 0 for item in items], np.float32))

    def followed_by(self, later: Self) -> Features:
        """Appends rows that were built with this one's categories as `known`."""
        mine = self.shares
        shape = (mine.shape[0], later.shares.shape[1])
        widened = sparse.csr_array((mine.data, mine.indices, mine.indptr), shape=shape)
        shares = sparse.vstack((widened, later.shares), format="csr")
        return Features(later.column_of, shares, np.concatenate((self.years, later.years)))

    @cached_property
    def _by_category(self) -> sparse.csc_array:
        return self.shares.tocsc()

    def members(self, column: int) -> Ints:
        """The rows in one category."""
        start, stop = self._by_category.indptr[column : column + 2]
        rows: Ints = self._by_category.indices[start:stop]
        return rows

    def category_means(self, table: Floats, weights: Floats) -> Floats:
        """(items, d) -> (categories + 1, d): weighted means, the last being over all items."""
        weighted = table * weights[:, None]
        overall = weighted.sum(axis=0) / max(float(weights.sum()), 1e-9)
        totals = self.shares.T @ weighted + _PRIOR_MEMBERS * overall
        means = totals / (self.shares.T @ weights + _PRIOR_MEMBERS)[:, None]
        return np.vstack((means, overall)).astype(np.float32)

    def guess(self, means: Floats) -> Floats:
        """Each item's average of its categories' `means`; the overall mean fills any gap."""
        known = self.shares[:, : len(means) - 1]
        guessed: Floats = known @ means[:-1] + np.outer(1 - known.sum(axis=1), means[-1])
        return guessed.astype(np.float32)

    def sketch(self, width: int) -> Floats:
        """(items, width) unit vectors, close for items that share categories, with no training."""
        names = [*self.column_of, ""]
        seeds = (zlib.crc32(name.encode()) for name in names)
        axes = np.array([np.random.default_rng(seed).standard_normal(width) for seed in seeds])
        return unit(self.guess(axes))


def unit(vectors: Floats) -> Floats:
    """Each row at length 1. A zero row stays zero."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    scaled: Floats = vectors / np.maximum(lengths, 1e-12)
    return scaled.astype(np.float32)
