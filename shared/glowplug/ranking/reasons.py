"""Says why each item is in a list."""

from collections.abc import Mapping

import numpy as np

from glowplug.config.compiled import compiled
from glowplug.contracts.answers import Reason
from glowplug.contracts.arrays import Floats, Ints
from glowplug.contracts.items import Item
from glowplug.policies.model import Model

# The codes are stored in state, so they never change.
POPULAR, NEW, EXPLORING, FAVOURITE = range(4)
_CODED = (Reason("popular"), Reason("new"), Reason("exploring"), Reason("favourite"))

_CLOSE_COSINE = 0.2
_LIKES_COMPARED = 200


class _SpeltOut(dict[int | str, Reason]):
    """Keeps each reason once it has been made. Most lists name the same few items."""

    def __init__(self, items: Mapping[str, Item]) -> None:
        super().__init__(enumerate(_CODED))
        self._items = items

    def __missing__(self, item_id: str) -> Reason:
        liked = self._items.get(item_id)
        reason = self[item_id] = Reason("liked", item_id, liked.title if liked else "")
        return reason


class Explainer:
    """Explains the lists of one model and catalogue."""

    def __init__(self, model: Model, items: Mapping[str, Item]) -> None:
        self._model = model
        self._items = items
        self.spell_out = _SpeltOut(items).__getitem__

    def explain(self, rows: Ints, liked: Ints, favourites: tuple[str, ...]) -> list[int | str]:
        """For each row, the id of the nearest liked item if one is close, and otherwise a code."""
        item_ids = self._model.item_ids
        nearest = _nearest_liked(self._model.directions, rows, liked).tolist()
        return [
            item_ids[near] if near >= 0 else self._code(rows.item(place), favourites)
            for place, near in enumerate(nearest)
        ]

    def _code(self, row: int, favourites: tuple[str, ...]) -> int:
        if favourites and set(favourites) & set(self._items[self._model.item_ids[row]].categories):
            return FAVOURITE
        return POPULAR if self._model.popularity.item(row) else NEW


@compiled
def _nearest_liked(directions: Floats, rows: Ints, liked: Ints) -> Ints:
    """For each row the nearest of the latest liked rows, or -1 if none is close."""
    nearest = np.empty_like(rows)
    for place, row in enumerate(rows):
        nearest[place], closest = -1, _CLOSE_COSINE
        for other in liked[-_LIKES_COMPARED:]:
            cosine = np.float32(0)
            for axis in range(directions.shape[1]):
                cosine += directions[row, axis] * directions[other, axis]
            if cosine > closest:
                nearest[place], closest = other, float(cosine)
    return nearest
