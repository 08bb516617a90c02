"""The facts as arrays of numbers, in an order that does not depend on how they arrived."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from glowplug.catalogue.features import Features
from glowplug.contracts.arrays import Bools, Floats, Ints
from glowplug.contracts.reactions import IS_OPINION, IS_POSITIVE

# The three kinds of reaction, by `Reaction`: passed over, not liked, and liked.
KINDS = 3
KIND = IS_OPINION.astype(np.intp) + IS_POSITIVE

_FEWEST_SKIPS = 0.02


@dataclass(frozen=True)
class Interactions:
    """One entry per fact, sorted by user and then by item. Items are numbered by popularity."""

    item_ids: list[str]
    features: Features
    user_count: int
    users: Ints
    rows: Ints
    reactions: Ints
    rewards: Floats
    times: Floats
    imported: Bools

    @property
    def shape(self) -> tuple[int, int]:
        return self.user_count, len(self.item_ids)

    @cached_property
    def liked(self) -> Bools:
        return IS_POSITIVE[self.reactions]

    @cached_property
    def reacted(self) -> Bools:
        return IS_OPINION[self.reactions]

    @cached_property
    def starts(self) -> Ints:
        """(users + 1,) where each user's entries begin."""
        return np.searchsorted(self.users, np.arange(self.user_count + 1)).astype(np.int32)

    @cached_property
    def whole(self) -> Bools:
        """(users,) whose silence about an item means that they passed it over.

        That holds for an imported history. A live one covers only what was shown, unless the
        live facts have next to no skips: then users found their items by themselves.
        """
        live = ~self.imported
        if np.count_nonzero(live & ~self.reacted) < _FEWEST_SKIPS * np.count_nonzero(live):
            return self.per_user() > 0
        return self.per_user(self.imported) > 0

    def where(self, keep: Bools) -> Self:
        """Only these entries, with users and items numbered as before."""
        names = ("users", "rows", "reactions", "rewards", "times", "imported")
        return replace(self, **{name: getattr(self, name)[keep] for name in names})

    def matrix(self, values: Floats | Bools) -> sparse.csr_array:
        """(users, items), with one stored value for each entry."""
        data = values.astype(np.float32, copy=False)
        return sparse.csr_array((data, self.rows, self.starts), shape=self.shape)

    def per_item(self, values: Floats | Bools | None = None) -> Floats:
        """(items,) the sum of the values, or the number of entries."""
        return np.bincount(self.rows, values, len(self.item_ids)).astype(np.float32)

    def per_user(self, values: Floats | Bools | None = None) -> Floats:
        return np.bincount(self.users, values, self.user_count).astype(np.float32)

    def category_means(self, table: Floats) -> Floats:
        """(categories + 1, d) the mean row of each category's items, of those with any facts."""
        return self.features.category_means(table, np.minimum(self.per_item(), 1))

    def fill_cold(self, table: Floats) -> Floats:
        """Gives items with no facts their categories' typical row, and returns those rows.

        An unknown item is much like a rare one, so the few hits hardly count towards the mean.
        """
        counts = self.per_item()
        cold = self.features.category_means(table, (counts > 0) / np.maximum(counts, 1))
        table[counts == 0] = self.features.guess(cold)[counts == 0]
        return cold
