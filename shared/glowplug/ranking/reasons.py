"""Says why each item is in a list."""

import numpy as np

from glowplug.answers import Reason
from glowplug.arrays import Floats, Ints
from glowplug.compiled import compiled
from glowplug.ranking.shelf import Shelf

# The codes are stored in state, so they never change.
POPULAR, NEW, EXPLORING, FAVOURITE = range(4)
_CODED = (Reason("popular"), Reason("new"), Reason("exploring"), Reason("favourite"))

_CLOSE_COSINE = 0.2
_LIKES_COMPARED = 200


def explain(
    shelf: Shelf, rows: Ints, liked: Ints, favourites: tuple[str, ...], personal: bool
) -> list[int | str]:
    """For each row, the id of the nearest liked item if one is close, and otherwise a code."""
    if not (personal and len(liked)):
        return [_code(shelf, row, favourites if personal else ()) for row in rows.tolist()]
    item_ids = shelf.model.item_ids
    nearest = _nearest_liked(shelf.model.directions, rows, liked).tolist()
    return [
        item_ids[near] if near >= 0 else _code(shelf, rows.item(place), favourites)
        for place, near in enumerate(nearest)
    ]


def spell_out(shelf: Shelf, reasons: list[int | str]) -> list[Reason]:
    return [
        _CODED[reason] if isinstance(reason, int) else Reason("liked", reason, shelf.title(reason))
        for reason in reasons
    ]


def _code(shelf: Shelf, row: int, favourites: tuple[str, ...]) -> int:
    if favourites and set(favourites) & set(shelf.items[shelf.model.item_ids[row]].categories):
        return FAVOURITE
    return POPULAR if shelf.model.popularity.item(row) else NEW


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
