"""Says why each item is in a list."""

from glowplug.answers import Reason
from glowplug.arrays import Ints
from glowplug.ranking.shelf import Shelf

# The codes are stored in state, so they never change.
POPULAR, NEW, EXPLORING, FAVOURITE = range(4)
_CODED = (Reason("popular"), Reason("new"), Reason("exploring"), Reason("favourite"))

_CLOSE_COSINE = 0.2
_LIKES_COMPARED = 200


def explain(shelf: Shelf, rows: Ints, liked: Ints, favourites: tuple[str, ...]) -> list[int | str]:
    """For each row, the id of the nearest liked item if one is close, and otherwise a code."""
    if not len(liked):
        return [_impersonal(shelf, row, favourites) for row in rows.tolist()]
    model = shelf.model
    liked = liked[-_LIKES_COMPARED:]
    cosines = model.directions.take(rows, axis=0).dot(model.directions.take(liked, axis=0).T)
    liked_rows = liked.tolist()
    return [
        model.item_ids[liked_rows[nearest]]
        if cosines.item(place, nearest) > _CLOSE_COSINE
        else _impersonal(shelf, rows.item(place), favourites)
        for place, nearest in enumerate(cosines.argmax(axis=1).tolist())
    ]


def spell_out(shelf: Shelf, reason: int | str) -> Reason:
    if isinstance(reason, str):
        return Reason("liked", reason, shelf.title(reason))
    return _CODED[reason]


def _impersonal(shelf: Shelf, row: int, favourites: tuple[str, ...]) -> int:
    if favourites and set(favourites) & set(shelf.items[shelf.model.item_ids[row]].categories):
        return FAVOURITE
    return POPULAR if shelf.model.popularity.item(row) else NEW
