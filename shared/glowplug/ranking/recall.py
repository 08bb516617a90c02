"""Reads a user's facts in the terms of the model that is being served."""

import numpy as np
from numpy.typing import NDArray

from glowplug.config.compiled import compiled
from glowplug.contracts.arrays import Bools, Floats, Ints
from glowplug.contracts.events import RequestBody
from glowplug.contracts.reactions import VERDICT
from glowplug.policies.base import NO_ARM, History
from glowplug.policies.interactions import IS_POSITIVE
from glowplug.ranking.shelf import Shelf
from glowplug.users.state import UserState


def recall(
    shelf: Shelf,
    state: UserState,
    request: RequestBody,
    policy: str,
    resting_since: float,
    eligible: Bools,
) -> tuple[History, Ints]:
    """The history, and its liked rows. Clears `eligible` where an item was judged or is resting."""
    own_policy = state.policies.index(policy) if policy in state.policies else -1
    if request.candidates is not None:
        resting_since = np.inf
    rows, reactions, rewards, arms, liked = _recall(
        shelf.rows(state.index), state.columns(), own_policy, resting_since, eligible
    )
    favourites = request.favourite_categories or state.favourites
    return History(rows, reactions, rewards, arms, favourites), liked


@compiled
def _recall(
    rows: Ints, facts: NDArray[np.void], own_policy: int, resting_since: float, eligible: Bools
) -> tuple[Ints, Ints, Floats, Ints, Ints]:
    known, reactions, arms, liked = np.empty((4, len(rows)), np.intp)
    rewards = np.empty(len(rows), np.float32)
    n = likes = 0
    for place in range(len(rows)):
        row, fact = rows[place], facts[place]
        if row < 0:
            continue
        known[n], reactions[n], rewards[n] = row, fact["reaction"], fact["reward"]
        arms[n] = fact["arm"] if fact["policy"] == own_policy else NO_ARM
        n += 1
        if IS_POSITIVE[fact["reaction"]]:
            liked[likes] = row
            likes += 1
        if fact["reaction"] >= VERDICT or fact["time"] > resting_since:
            eligible[row] = False
    return known[:n], reactions[:n], rewards[:n], arms[:n], liked[:likes]
