"""The items nearest to an item."""

from typing import Annotated, Literal

import msgspec
import numpy as np

from glowplug.contracts import limits
from glowplug.contracts.answers import Similar, SimilarItems
from glowplug.contracts.arrays import Floats
from glowplug.policies.model import Model
from glowplug.ranking.top import top

Metric = Literal["cosine", "dot", "euclidean"]


class SimilarQuery(msgspec.Struct):
    k: Annotated[int, msgspec.Meta(ge=1, le=limits.LIST_LENGTH)]
    metric: Metric


def similar_items(model: Model, item_id: str, k: int, metric: Metric, now: float) -> SimilarItems:
    """Raises KeyError for an item that is not in the catalogue."""
    catalogue = model.catalogue
    if catalogue.items[item_id].deleted:
        raise KeyError(item_id)
    row = model.row_of[item_id]
    eligible = catalogue.servable(now).copy()
    eligible[row] = False
    scores = nearness(model, row, metric)
    nearest = {model.item_ids[n]: float(scores[n]) for n in top(scores, eligible, k).tolist()}
    return SimilarItems(
        [Similar(other, score, catalogue.title(other)) for other, score in nearest.items()],
        model.version,
    )


def nearness(model: Model, row: int, metric: Metric) -> Floats:
    """(items,) scores, highest for the nearest.

    An item's vector is its direction times a length that grows with its popularity, so `dot`
    favours popular items and `euclidean` (the negated distance) those about as popular as `row`.
    """
    cosines: Floats = model.directions.dot(model.directions[row])
    if metric == "cosine":
        return cosines
    lengths = np.sqrt(1 + np.log1p(model.popularity))
    dots: Floats = cosines * lengths * lengths[row]
    if metric == "dot":
        return dots
    distances: Floats = np.sqrt(np.maximum(lengths**2 + lengths[row] ** 2 - 2 * dots, 0))
    return -distances
