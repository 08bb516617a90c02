"""The third stage: trades a little relevance for a list that is better as a whole."""

import math
from collections import Counter

import numpy as np

from glowplug.arrays import Floats, Ints
from glowplug.items import Item
from glowplug.ranking.shelf import Shelf
from glowplug.rules import Rules

_YEAR_SECONDS = 365.25 * 24 * 3600
_OVER_SHARE_PENALTY = 10.0  # Above any other term, so only a list that cannot be filled breaks it.


def pool_size(k: int) -> int:
    return 5 * k + 20


def rerank(
    shelf: Shelf, rules: Rules, rows: Ints, scores: Floats, disliked: Ints, k: int
) -> tuple[Ints, Floats]:
    """Picks greedily from a pool that is sorted best first. Returns places in it, and utilities.

    utility = relevance, scaled to [0, 1]
              + freshness * the item's rank by age in the pool, scaled to [0, 1]
              - dislike_penalty * its cosine to the nearest disliked item
              - diversity * its cosine to the nearest item already picked
    """
    directions = shelf.model.directions[rows]
    items = [shelf.items[shelf.model.item_ids[row]] for row in rows.tolist()]
    utility = _scaled(scores.astype(float))
    if rules.freshness:
        ages = np.unique([_born_at(item) for item in items], return_inverse=True)[1]
        utility += rules.freshness * _scaled(ages.astype(float))
    if rules.dislike_penalty and len(disliked):
        nearest = (directions @ shelf.model.directions[disliked].T).max(axis=1, initial=0.0)
        utility -= rules.dislike_penalty * nearest

    allowance = math.ceil(rules.category_share * k)
    taken: Counter[str] = Counter()
    crowding = np.zeros(len(rows))
    places, utilities = [], []
    for _ in range(min(k, len(rows))):
        current = utility - rules.diversity * crowding
        place = int(current.argmax())
        places.append(place)
        utilities.append(current[place])
        utility[place] = -np.inf
        np.maximum(crowding, directions @ directions[place], out=crowding)
        for category in set(items[place].categories):
            taken[category] += 1
            if taken[category] == allowance:
                utility[[category in item.categories for item in items]] -= _OVER_SHARE_PENALTY
    return np.array(places, np.intp), np.array(utilities)


def _scaled(values: Floats) -> Floats:
    scaled: Floats = (values - values.min()) / (np.ptp(values) or 1.0)
    return scaled


def _born_at(item: Item) -> float:
    """Newer years come first, and within a year the item that was added later."""
    if item.year is None:
        return 1970 + item.added_at / _YEAR_SECONDS
    return item.year + item.added_at / (1000 * _YEAR_SECONDS)
