"""The items nearest to an item."""

from typing import Annotated, Literal

import msgspec
import numpy as np

from glowplug.contracts import limits
from glowplug.contracts.answers import Similar, SimilarItems
from glowplug.contracts.arrays import Floats, Ints
from glowplug.policies.model import Model
from glowplug.ranking.sources.text import COLD_EVENTS
from glowplug.ranking.top import top

Metric = Literal["cosine", "dot", "euclidean"]


class SimilarQuery(msgspec.Struct):
    k: Annotated[int, msgspec.Meta(ge=1, le=limits.LIST_LENGTH)]
    metric: Metric


def similar_items(model: Model, item_id: str, k: int, metric: Metric, now: float) -> SimilarItems:
    """Raises KeyError for an item that is not in the catalogue."""
    catalogue = model.catalogue
    row = model.row_of[catalogue.get(item_id).item_id]
    eligible = catalogue.servable(now).copy()
    eligible[row] = False
    scores = nearness(model, row, metric)
    nearest = {model.item_ids[n]: float(scores[n]) for n in top(scores, eligible, k).tolist()}
    return SimilarItems(
        [Similar(other, score, catalogue.title(other)) for other, score in nearest.items()],
        model.version,
    )


def cosines_between(model: Model, rows: Ints | slice, others: Ints) -> Floats:
    """(rows, others) by who likes them, or by their text as far as one of the two is cold."""
    cosines: Floats = model.directions[rows] @ model.directions[others].T
    if len(text := model.text):
        reactions = np.minimum.outer(model.popularity[rows], model.popularity[others])
        trust = text[others].any(axis=1) / (1 + np.square(reactions / COLD_EVENTS))
        cosines += trust * (text[rows] @ text[others].T - cosines)
    return cosines


def nearness(model: Model, row: int, metric: Metric) -> Floats:
    """(items,) scores, highest for the nearest.

    An item's vector is its direction times a length that grows with its popularity, so `dot`
    favours popular items and `euclidean` (the negated distance) those about as popular as `row`.
    """
    cosines: Floats = cosines_between(model, slice(None), np.array([row]))[:, 0]
    if metric == "cosine":
        return cosines
    lengths = np.sqrt(1 + np.log1p(model.popularity))
    dots: Floats = cosines * lengths * lengths[row]
    if metric == "dot":
        return dots
    distances: Floats = np.sqrt(np.maximum(lengths**2 + lengths[row] ** 2 - 2 * dots, 0))
    return -distances
