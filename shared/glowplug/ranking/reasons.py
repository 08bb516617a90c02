"""Says why each item is in a list."""

import numpy as np

from glowplug.catalogue.catalogue import Catalogue
from glowplug.config.compiled import compiled
from glowplug.contracts.answers import Reason
from glowplug.contracts.arrays import Floats, Ints
from glowplug.policies.model import Model

# The codes are stored in state, so they never change.
POPULAR, NEW, EXPLORING, FAVOURITE = range(4)
_CODED = (Reason("popular"), Reason("new"), Reason("exploring"), Reason("favourite"))

_CLOSE_COSINE = 0.2
_LIKES_COMPARED = 200


def explain(model: Model, rows: Ints, liked: Ints, favourites: tuple[str, ...]) -> list[int | str]:
    """For each row, the id of the nearest liked item if one is close, and otherwise a code."""
    nearest = _nearest_liked(model.directions, rows, liked).tolist()
    return [
        model.item_ids[near] if near >= 0 else _code(model, rows.item(place), favourites)
        for place, near in enumerate(nearest)
    ]


def spell_out(catalogue: Catalogue, reason: int | str) -> Reason:
    if isinstance(reason, int):
        return _CODED[reason]
    return Reason("liked", reason, catalogue.title(reason))


def _code(model: Model, row: int, favourites: tuple[str, ...]) -> int:
    if favourites and not set(favourites).isdisjoint(model.catalogue.categories[row]):
        return FAVOURITE
    return POPULAR if model.popularity.item(row) else NEW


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
