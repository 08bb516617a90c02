"""From facts and a catalogue to a model."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl
from sklearn.utils.extmath import randomized_svd

from glowplug.items import Item
from glowplug.models.interactions import Interactions
from glowplug.models.model import DIMENSIONS, HEAD, Model, directions_of


def train(
    facts: pl.DataFrame,
    items: Sequence[Item],
    *,
    policies: Collection[str] | None = None,
    seed: int = 0,
) -> Model:
    """Fits what these policies need (all of them by default) to rows of `FACT_SCHEMA`."""
    data = Interactions.of(facts, items)
    size = len(data.item_ids)
    x = data.matrix(0.7 * data.liked + 0.3 * data.reacted)
    tastes = np.zeros((size, DIMENSIONS), np.float32)
    if min(data.shape) > 1:
        _, s, vt = randomized_svd(x, min(DIMENSIONS, *data.shape), random_state=seed)
        tastes[:, : len(s)] = vt.T * s / np.sqrt(data.user_count)
    mean = (x.sum(axis=0) / max(data.user_count, 1)).astype(np.float32)
    tables = {"tastes": tastes, "mean": mean[:, None]}
    popularity = data.per_item(data.reacted)
    cold = {n: 0.1 * data.features.category_means(t, np.ones(size)) for n, t in tables.items()}
    directions = directions_of(tastes, data.features)
    neighbours = np.zeros((size, 16 if size > HEAD else 0), np.int32)
    for start in range(0, size if size > HEAD else 0, 512):
        near = directions[start : start + 512] @ directions.T
        neighbours[start : start + 512] = np.argpartition(-near, 16, axis=1)[:, :16]
    return Model(
        data.item_ids,
        data.features,
        data.per_item(data.liked),
        data.per_item(),
        popularity,
        directions,
        neighbours,
        tables,
        cold,
    )
