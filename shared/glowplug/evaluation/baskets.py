"""The `basket` protocol: given a few items of a later basket, name the rest."""

import random
from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy import sparse

from glowplug.contracts.arrays import Floats
from glowplug.contracts.errors import GlowplugError
from glowplug.contracts.reactions import POSITIVE
from glowplug.datasets.facts import with_reactions
from glowplug.evaluation.moments import Moment, TimeSplit
from glowplug.signals.traffic import SIGNAL_DELAY

FEWEST_ITEMS = 4


def baskets(split: TimeSplit, given: int, most_asked: int, seed: int) -> Iterator[Moment]:
    """Every moment. Those that are asked about have some of their items given away."""
    fewest, chance, is_any_asked = max(FEWEST_ITEMS, given + 1), random.Random(seed), False
    for moment in split.moments(most_asked, fewest):
        shown = chance.sample(sorted(moment.targets), given) if moment.targets else []
        is_any_asked |= bool(shown)
        yield moment._replace(
            given=tuple(shown),
            targets=moment.targets.difference(shown),
            new_targets=frozenset(),
            is_first_visit=False,
        )
    if not is_any_asked:
        raise GlowplugError(
            f"no basket after the history has {fewest} items; "
            "a basket is one user's rows with one timestamp"
        )


class PairCounts:
    """The counter to beat: how many baskets held an item together with each given one, summed."""

    def __init__(self, split: TimeSplit) -> None:
        history = split.history.feedback
        events = history if split.are_strangers else pl.concat([history, split.later])
        rows = (
            with_reactions(events, split.history)
            .filter(pl.col("reaction").is_in(list(POSITIVE)), ~pl.col("undo"))
            .unique(["time", "user_id", "item_id"])
            .select("time", "item_id", basket=pl.struct("time", "user_id").rank("dense") - 1)
        )
        self._item_ids = rows["item_id"].unique().sort().to_list()
        self._column_of = {item_id: at for at, item_id in enumerate(self._item_ids)}
        cells = rows["basket"].to_numpy(), rows["item_id"].rank("dense").to_numpy() - 1
        self._by_basket = sparse.csr_array((np.ones(rows.height), cells))
        self._by_item = self._by_basket.T.tocsr()
        self._times = rows.unique("basket")["time"].sort().to_numpy()
        self._history_end = history["time"].to_numpy().max(initial=0.0)

    def lists(self, moment: Moment, k: int) -> dict[str, list[str]]:
        """`pairs` counts the history alone, and `live_pairs` all that `default` may know."""
        given = [self._column_of[item_id] for item_id in moment.given if item_id in self._column_of]
        overlaps = self._by_item[given].sum(axis=0)
        ends = {
            "pairs": self._history_end,
            "live_pairs": max(self._history_end, moment.time - SIGNAL_DELAY),
        }
        return {
            name: self._best(overlaps * (self._times <= end), given, k)
            for name, end in ends.items()
        }

    def _best(self, overlaps: Floats, given: list[int], k: int) -> list[str]:
        sharing = np.flatnonzero(overlaps)
        counts = overlaps[sharing] @ self._by_basket[sharing]
        counts[given] = 0
        paired = np.flatnonzero(counts)
        return [self._item_ids[at] for at in paired[np.argsort(-counts[paired], kind="stable")[:k]]]
