"""The items nearest to an item."""

from typing import Annotated, Literal

import msgspec

from glowplug.contracts import limits
from glowplug.contracts.answers import Similar, SimilarItems
from glowplug.ranking.shelf import Shelf
from glowplug.ranking.similarity import nearest
from glowplug.ranking.top import top

Metric = Literal["cosine", "dot", "euclidean"]


class SimilarQuery(msgspec.Struct):
    k: Annotated[int, msgspec.Meta(ge=1, le=limits.SLATE_SIZE)]
    metric: Metric


def similar_items(shelf: Shelf, item_id: str, k: int, metric: Metric) -> SimilarItems:
    """Raises KeyError for an item that is not in the catalogue."""
    if shelf.items[item_id].deleted:
        raise KeyError(item_id)
    row = shelf.model.row_of[item_id]
    eligible = shelf.servable.copy()
    eligible[row] = False
    scores = nearest(shelf.model, row, metric)
    rows = top(scores, eligible, k).tolist()
    item_ids = shelf.model.item_ids
    return SimilarItems(
        [Similar(item_ids[n], float(scores[n]), shelf.title(item_ids[n])) for n in rows],
        shelf.model_version,
    )
