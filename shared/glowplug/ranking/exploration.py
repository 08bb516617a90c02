"""Gives new items a bounded share of the slots, until enough is known about them."""

import numpy as np

from glowplug.arrays import Bools, Ints
from glowplug.ranking.shelf import NO_ROWS, Shelf
from glowplug.rules import Rules

# Before its first showing, an item is taken to be liked about one time in five.
_PRIOR_LIKES, _PRIOR_MISSES = 1.0, 4.0
_MOST_CONSIDERED = 256


def exploring_positions(rules: Rules, user_seed: int, turns: int, k: int) -> list[int]:
    """Every (1 / explore_share)th turn of a user explores, counted from a start of their own."""
    start = user_seed % 1000 / 1000
    due = [int(start + (turns + n) * rules.explore_share) for n in range(k + 1)]
    return [position for position in range(k) if due[position + 1] > due[position]]


def new_rows(shelf: Shelf, rules: Rules, eligible: Bools, now: float) -> Ints:
    is_new = shelf.added_at > max(now - rules.new_item_seconds, 0.0)
    return np.flatnonzero(is_new & eligible & (shelf.model.shown < rules.explore_impressions))


def most_promising(shelf: Shelf, rows: Ints, liked: Ints, count: int, seed: int) -> Ints:
    """Thompson sampling on each item's like rate, leaning towards what the user has liked."""
    if not len(rows):
        return NO_ROWS
    rng = np.random.default_rng(seed)
    if len(rows) > _MOST_CONSIDERED:
        rows = rng.choice(rows, _MOST_CONSIDERED, replace=False)
    model = shelf.model
    likes = model.likes[rows]
    rate = rng.beta(_PRIOR_LIKES + likes, _PRIOR_MISSES + model.shown[rows] - likes)
    affinity = (model.directions[rows] @ model.directions[liked].T).max(axis=1, initial=0.0)
    best: Ints = rows[np.argsort(-rate * (1 + affinity))[:count]]
    return best
