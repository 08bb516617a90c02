"""Reads a user's facts as rows of the model that is being served."""

import numpy as np
from numpy.typing import NDArray

from glowplug.catalogue.catalogue import Catalogue
from glowplug.config.compiled import compiled
from glowplug.contracts.arrays import Bools, Floats, Ints
from glowplug.contracts.events import RequestBody
from glowplug.contracts.reactions import IS_POSITIVE
from glowplug.policies.base import NO_ARM, History
from glowplug.users.facts import facts_of
from glowplug.users.state import UserState


def read_history(
    catalogue: Catalogue,
    state: UserState,
    request: RequestBody,
    policy: str,
    resting_since: float,
    eligible: Bools,
) -> tuple[History, Ints]:
    """The history, and its liked rows. Clears `eligible` where an item is hidden or resting."""
    own_policy = state.names.index(policy) if policy in state.names else -1
    rows, reactions, rewards, arms, liked = _read(
        catalogue.rows(state.slots), facts_of(state), own_policy, resting_since, eligible
    )
    named = request.favourite_categories
    return History(
        rows, reactions, rewards, arms, state.favourites if named is None else named
    ), liked


@compiled
def _read(
    rows: Ints, facts: NDArray[np.void], own_policy: int, resting_since: float, eligible: Bools
) -> tuple[Ints, Ints, Floats, Ints, Ints]:
    known, reactions, arms, liked = np.empty((4, len(facts)), np.intp)
    rewards = np.empty(len(facts), np.float32)
    n = likes = 0
    for fact in facts:
        row = rows[fact["slot"]]
        if row < 0:
            continue
        known[n], reactions[n], rewards[n] = row, fact["reaction"], fact["reward"]
        arms[n] = fact["arm"] if fact["policy"] == own_policy else NO_ARM
        n += 1
        if IS_POSITIVE[fact["reaction"]]:
            liked[likes] = row
            likes += 1
        if fact["is_hidden"] or fact["rests_from"] > resting_since:
            eligible[row] = False
    return known[:n], reactions[:n], rewards[:n], arms[:n], liked[:likes]
