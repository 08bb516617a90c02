"""`implicit` on the `next` protocol: retrained daily, with the user folded in at each moment."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from implicit.als import AlternatingLeastSquares
from implicit.nearest_neighbours import CosineRecommender
from scipy import sparse

from glowplug.evaluation.moments import Moment, TimeSplit, split_by_time
from glowplug.evaluation.next_results import score_lists

DAY = 24 * 3600
VALIDATION_MOMENTS = 1_500

# Tried one at a time, from the first value of each. With no factors it is the item-item model.
CHOICES: dict[str, list[float]] = {
    "days": [1000, 90, 2, 0.25, 0.04],  # Of events to train on.
    "repeats": [1, 0],  # Whether the user's own items may come back.
    "factors": [64, 16, 192, 0],
    "fading": [1, 0.97, 0.7],  # The weight of each of the user's events against the next.
    "alpha": [10, 2, 50],
    "regularization": [10, 100],
}


def tuned(split: TimeSplit, k: int) -> dict[str, float]:
    """Chooses on the end of the history."""
    inner = split_by_time(split.history, 0.9 if split.are_strangers else 0.8)
    inner = replace(inner, are_strangers=split.are_strangers)
    moments = list(inner.moments(VALIDATION_MOMENTS))

    def hit_rate(settings: dict[str, float]) -> float:
        played = ((moment, {"": items}) for moment, items in play(inner, moments, k, settings))
        return score_lists(played, k).mean("", "hit_rate").mean

    best = {name: values[0] for name, values in CHOICES.items()}
    reached = hit_rate(best)
    for name, values in CHOICES.items():
        for tried in [best | {name: value} for value in values[1:]]:
            if (score := hit_rate(tried)) > reached:
                best, reached = tried, score
    return best


def play(
    split: TimeSplit, moments: list[Moment], k: int, settings: dict[str, float]
) -> Iterator[tuple[Moment, list[str]]]:
    earlier = split.history.feedback.select("user_id", "item_id", "time")
    events = (
        earlier
        if split.are_strangers
        else pl.concat([earlier, split.later.select(earlier.columns)])
    )
    asked = {moment.user_id for moment in moments if moment.targets}
    own = earlier.filter(pl.col("user_id").is_in(asked)).group_by("user_id").agg("item_id")
    histories = defaultdict(list, own.iter_rows())
    start, model, day = moments[0].time, None, -1.0
    for moment in moments:
        if moment.targets:
            today = 0 if split.are_strangers else (moment.time - start) // DAY
            if model is None or today > day:
                model, day = (
                    _Model(events.filter(pl.col("time") < start + today * DAY), settings),
                    today,
                )
            yield moment, model.recommend(histories[moment.user_id], k)
        if moment.user_id in asked:
            histories[moment.user_id] += [feedback.item_id for feedback in moment.feedback]


class _Model:
    def __init__(self, events: pl.DataFrame, settings: dict[str, float]) -> None:
        events = events.filter(pl.col("time") >= pl.col("time").max() - settings["days"] * DAY)
        self._item_ids = events["item_id"].value_counts(sort=True)["item_id"].to_list()
        self._row_of = {item_id: row for row, item_id in enumerate(self._item_ids)}
        self._settings = settings
        users = events["user_id"].rank("dense").to_numpy() - 1
        rows = events["item_id"].replace_strict(self._row_of).to_numpy()
        counts = sparse.csr_matrix((np.ones(len(rows), np.float32), (users, rows)))
        self._model: Any = CosineRecommender(K=200)
        if factors := int(settings["factors"]):
            self._model = AlternatingLeastSquares(
                factors, settings["regularization"], settings["alpha"], iterations=8, random_state=0
            )
        self._model.fit(counts, show_progress=False)

    def recommend(self, history: list[str], k: int) -> list[str]:
        """The most popular items fill the list, and are all that a new user gets."""
        rows = [self._row_of[item_id] for item_id in history if item_id in self._row_of]
        found: list[int] = []
        if rows:
            weights = self._settings["fading"] ** np.arange(len(rows), dtype=np.float32)[::-1]
            own = sparse.csr_matrix((weights, ([0] * len(rows), rows)), (1, len(self._item_ids)))
            options = {
                "filter_already_liked_items": not self._settings["repeats"],
                "recalculate_user": True,
            }
            found = self._model.recommend(0, own, min(k, len(self._item_ids)), **options)[
                0
            ].tolist()
        filled = dict.fromkeys([*found, *range(min(k, len(self._item_ids)))])
        return [self._item_ids[row] for row in filled][:k]
