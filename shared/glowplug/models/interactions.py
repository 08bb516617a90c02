"""The facts as arrays of numbers, in an order that does not depend on how they arrived."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from glowplug.arrays import Bools, Floats, Ints
from glowplug.items import Item
from glowplug.models.features import Features
from glowplug.reactions import POSITIVE, Reaction

_IS_POSITIVE = np.array([reaction in POSITIVE for reaction in Reaction])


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

    @classmethod
    def of(cls, facts: pl.DataFrame, items: Sequence[Item]) -> Self:
        catalogue = {item.item_id: item for item in items}
        ids = sorted({*catalogue, *facts["item_id"].unique()})
        user_ids = facts["user_id"].unique().sort()
        users = _codes(facts["user_id"], user_ids)
        by_name = _codes(facts["item_id"], pl.Series(ids, dtype=pl.String))
        reactions = facts["reaction"].to_numpy()
        popularity = np.bincount(by_name[reactions > Reaction.SKIP], minlength=len(ids))
        ranked = np.argsort(-popularity, kind="stable")
        rows = np.argsort(ranked).astype(np.int32)[by_name]
        order = np.argsort(users.astype(np.int64) * len(ids) + rows)
        item_ids = [ids[index] for index in ranked]
        return cls(
            item_ids,
            Features.of([catalogue.get(name) or Item(item_id=name) for name in item_ids]),
            len(user_ids),
            users[order],
            rows[order],
            reactions[order],
            *(facts[name].to_numpy()[order] for name in ("reward", "time", "imported")),
        )

    @property
    def shape(self) -> tuple[int, int]:
        return self.user_count, len(self.item_ids)

    @cached_property
    def liked(self) -> Bools:
        return _IS_POSITIVE[self.reactions]

    @cached_property
    def reacted(self) -> Bools:
        return self.reactions > Reaction.SKIP

    @cached_property
    def starts(self) -> Ints:
        """(users + 1,) where each user's entries begin."""
        return np.searchsorted(self.users, np.arange(self.user_count + 1)).astype(np.int32)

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


def _codes(column: pl.Series, names: pl.Series) -> Ints:
    return column.cast(pl.Enum(names)).to_physical().cast(pl.Int32).to_numpy()
