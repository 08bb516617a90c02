"""What the catalogue says about each item: its categories, its year and its words."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from glowplug.catalogue.text import Text, unit
from glowplug.contracts.arrays import Floats
from glowplug.contracts.items import ItemDetails

# A category's mean leans towards the mean of all items as if that were this many more members.
_PRIOR_MEMBERS = 2.0


@dataclass(frozen=True)
class Features:
    categories: Sequence[tuple[str, ...]]  # (items,)
    years: Floats  # (items,) 0 where it is not known
    texts: Sequence[Text]  # (items,)

    @classmethod
    def of(cls, items: Sequence[ItemDetails]) -> Self:
        years = np.array([item.year or 0 for item in items], np.float32)
        return cls([item.categories for item in items], years, list(map(Text.of, items)))

    @cached_property
    def column_of(self) -> dict[str, int]:
        named = sorted({name for names in self.categories for name in names})
        return {name: column for column, name in enumerate(named)}

    @cached_property
    def shares(self) -> sparse.csr_array:
        """(items, categories) a row sums to 1, or to 0 for an item with no category."""
        columns = [sorted({self.column_of[name] for name in names}) for names in self.categories]
        counts = np.array([len(row) for row in columns], dtype=np.int32)
        return sparse.csr_array(
            (
                np.repeat(1 / np.maximum(counts, 1), counts).astype(np.float32),
                np.array([column for row in columns for column in row], dtype=np.int32),
                np.concatenate(([0], counts.cumsum())).astype(np.int32),
            ),
            shape=(len(columns), len(self.column_of)),
        )

    def take(self, rows: list[int]) -> Features:
        return Features(
            [self.categories[row] for row in rows],
            self.years[rows],
            [self.texts[row] for row in rows],
        )

    def category_means(self, table: Floats, weights: Floats) -> Floats:
        """(items, d) -> (categories + 1, d): weighted means, the last being over all items."""
        weighted = table * weights[:, None]
        overall = weighted.sum(axis=0) / max(float(weights.sum()), 1e-9)
        totals = self.shares.T @ weighted + _PRIOR_MEMBERS * overall
        means = totals / (self.shares.T @ weights + _PRIOR_MEMBERS)[:, None]
        return np.vstack((means, overall)).astype(np.float32)

    def guess(self, means: Floats) -> Floats:
        """Each item's average of its categories' `means`, or the last row if it has none."""
        guessed: Floats = self.shares @ means[:-1] + np.outer(
            1 - self.shares.sum(axis=1), means[-1]
        )
        return guessed.astype(np.float32)

    def sketch(self, width: int) -> Floats:
        """(items, width) unit vectors, close for items that share categories, with no training."""
        names = [*self.column_of, ""]
        seeds = (zlib.crc32(name.encode()) for name in names)
        axes = np.array([np.random.default_rng(seed).standard_normal(width) for seed in seeds])
        return unit(self.guess(axes))
