"""Says why each item is in a list."""

from glowplug.answers import Reason
from glowplug.arrays import Ints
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
    directions, item_ids = shelf.model.directions, shelf.model.item_ids
    liked = liked[-_LIKES_COMPARED:]
    cosines = directions.take(rows, axis=0).dot(directions.take(liked, axis=0).T)
    cosine, liked_row = cosines.item, liked.item
    return [
        item_ids[liked_row(nearest)]
        if cosine(place, nearest) > _CLOSE_COSINE
        else _code(shelf, rows.item(place), favourites)
        for place, nearest in enumerate(cosines.argmax(axis=1).tolist())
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
