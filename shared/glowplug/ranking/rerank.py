"""The third stage: trades a little relevance for a list that is better as a whole."""

import math
from collections import Counter

import numpy as np

from glowplug.config.rules import Rules
from glowplug.contracts.arrays import Floats, Ints
from glowplug.contracts.items import Item
from glowplug.contracts.reactions import IS_NEGATIVE
from glowplug.policies.base import Question
from glowplug.policies.model import Model
from glowplug.ranking.top import top

_YEAR_SECONDS = 365.25 * 24 * 3600
_OVER_SHARE_PENALTY = 10.0  # Above any other term, so only a list that cannot be filled breaks it.


def rerank(model: Model, rules: Rules, question: Question, scores: Floats) -> tuple[Ints, Floats]:
    """Picks greedily from the best candidates. Returns their places, and their utilities.

    utility = (1 - diversity) * relevance, scaled to [0, 1]
              + freshness * the item's rank by age in the pool, scaled to [0, 1]
              - dislike_penalty * its cosine to the nearest disliked item
              - diversity * its cosine to the nearest item already picked
    """
    history, allowance = question.history, math.ceil(rules.category_share * question.k)
    pool = _pool(model, question, scores, allowance)
    rows = question.candidates.rows()[pool]
    directions, items = model.directions[rows], _items(model, rows)
    disliked = history.rows[IS_NEGATIVE[history.reactions]]
    utility = (1 - rules.diversity) * _scaled(scores[pool].astype(float))
    if rules.freshness:
        ages = np.unique([_born_at(item) for item in items], return_inverse=True)[1]
        utility += rules.freshness * _scaled(ages.astype(float))
    if rules.dislike_penalty and len(disliked):
        nearest = (directions @ model.directions[disliked].T).max(axis=1, initial=0.0)
        utility -= rules.dislike_penalty * nearest

    taken: Counter[str] = Counter()
    crowding = np.zeros(len(rows))
    places, utilities = [], []
    for _ in range(question.k):
        current = utility - rules.diversity * crowding
        place = int(current.argmax())
        places.append(place)
        utilities.append(current[place])
        utility[place] = -np.inf
        np.maximum(crowding, directions @ directions[place], out=crowding)
        for category in set(items[place].categories):
            taken[category] += 1
            if taken[category] == allowance < question.k:
                utility[[category in item.categories for item in items]] -= _OVER_SHARE_PENALTY
    return pool[places], np.array(utilities)


def _pool(model: Model, question: Question, scores: Floats, allowance: int) -> Ints:
    """The best candidates, and the best outside the categories that would be over their share."""
    size, rows = 5 * question.k + 20, question.candidates.rows()
    best = top(scores, question.eligible, size)
    leaders = _items(model, rows[best[: question.k]])
    counts = Counter(category for item in leaders for category in set(item.categories))
    crowded = [category for category, count in counts.items() if count > allowance]
    if not crowded:
        return best
    outside = question.eligible & ~np.isin(rows, model.catalogue.rows_in(crowded), kind="table")
    outside[best] = False
    return np.concatenate((best, top(scores, outside, question.k)))


def _items(model: Model, rows: Ints) -> list[Item]:
    return [model.catalogue.items[model.item_ids[row]] for row in rows.tolist()]


def _scaled(values: Floats) -> Floats:
    scaled: Floats = (values - values.min()) / (np.ptp(values) or 1.0)
    return scaled


def _born_at(item: Item) -> float:
    """Newer years come first, and within a year the item that was added later."""
    if item.year is None:
        return 1970 + item.added_at / _YEAR_SECONDS
    return item.year + item.added_at / (1000 * _YEAR_SECONDS)
