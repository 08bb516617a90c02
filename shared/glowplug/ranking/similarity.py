"""How near items are to each other."""

from typing import Literal

import numpy as np

from glowplug.contracts.arrays import Floats
from glowplug.policies.model import Model

Metric = Literal["cosine", "dot", "euclidean"]


def nearest(model: Model, row: int, metric: Metric) -> Floats:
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
