"""The catalogue lined up with a model's rows."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from copy import copy
from itertools import repeat
from typing import Self

import numpy as np

from glowplug.contracts.arrays import Ints
from glowplug.contracts.items import Item
from glowplug.policies import policy_type
from glowplug.policies.base import Policy
from glowplug.policies.model import Model
from glowplug.ranking.reasons import Explainer

NO_ROWS: Ints = np.empty(0, np.intp)

_UNKNOWN = repeat(-1)


class Shelf:
    """What may be served, and the model that ranks it. A change makes a new shelf."""

    def __init__(self, model: Model, items: Collection[Item], model_version: int = 0) -> None:
        self.model = model
        self.model_version = model_version
        self.items: dict[str, Item] = {}
        self.servable = np.zeros(0, bool)  # (rows,)
        self.added_at = np.zeros(0)  # (rows,)
        self.category_rows: dict[str, Ints] = {}
        self._policies: dict[str, Policy] = {}
        self._stock(items)

    def updated(self, changed: Collection[Item]) -> Self:
        shelf = copy(self)
        shelf._stock(changed)
        return shelf

    def policy(self, name: str) -> Policy:
        policy = self._policies.get(name)
        if policy is None:
            policy = self._policies[name] = policy_type(name)(self.model)
        return policy

    def rows(self, item_ids: Collection[str]) -> Ints:
        """Each item's row, or -1 for an item that the model does not know."""
        rows = map(self.model.row_of.get, item_ids, _UNKNOWN, strict=False)
        return np.fromiter(rows, np.intp, len(item_ids))

    def known_rows(self, item_ids: Collection[str]) -> Ints:
        rows = self.rows(item_ids)
        return rows[rows >= 0]

    def rows_in(self, categories: Iterable[str]) -> Ints:
        return np.concatenate([NO_ROWS, *(self.category_rows.get(c, NO_ROWS) for c in categories)])

    def title(self, item_id: str) -> str:
        item = self.items.get(item_id)
        return item.title if item else ""

    def _stock(self, changed: Collection[Item]) -> None:
        """Replaces every container that it changes, so that older shelves stay as they are."""
        latest = {item.item_id: item for item in changed}
        unknown = [
            item
            for item_id, item in latest.items()
            if item_id not in self.model.row_of and not item.deleted
        ]
        if unknown:
            self.model = self.model.with_items(sorted(unknown, key=lambda item: item.item_id))
            self._policies = {}

        stocked = [item for item_id, item in latest.items() if item_id in self.model.row_of]
        rows = self.rows([item.item_id for item in stocked])
        growth = (0, len(self.model.item_ids) - len(self.servable))
        self.servable = np.pad(self.servable, growth)
        self.servable[rows] = [not item.deleted for item in stocked]
        self.added_at = np.pad(self.added_at, growth)
        self.added_at[rows] = [item.added_at for item in stocked]
        self.last_added_at = float(self.added_at.max(initial=0.0))
        self._recategorise(stocked, rows)
        self.items = self.items | latest
        self.explainer = Explainer(self.model, self.items)

    def _recategorise(self, stocked: list[Item], rows: Ints) -> None:
        joined: defaultdict[str, list[int]] = defaultdict(list)
        left: set[str] = set()
        for item, row in zip(stocked, rows.tolist(), strict=True):
            if previous := self.items.get(item.item_id):
                left.update(previous.categories)
            for category in item.categories:
                joined[category].append(row)
        is_changed = np.zeros(len(self.servable), bool)
        is_changed[rows] = True
        self.category_rows = self.category_rows.copy()
        for category in left | joined.keys():
            before = self.category_rows.get(category, NO_ROWS)
            added = np.array(joined.get(category, ()), np.intp)
            self.category_rows[category] = np.union1d(before[~is_changed[before]], added)
