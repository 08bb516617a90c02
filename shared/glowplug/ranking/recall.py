"""Reads a user's facts in the terms of the model that is being served."""

from typing import NamedTuple

import numpy as np

from glowplug.arrays import Ints
from glowplug.events import RequestBody
from glowplug.policies.base import NO_ARM, History
from glowplug.ranking.shelf import Shelf
from glowplug.reactions import POSITIVE, VERDICT, Reaction
from glowplug.state import UserState

_IS_POSITIVE = np.array([reaction in POSITIVE for reaction in Reaction])
_IS_VERDICT = np.array([reaction >= VERDICT for reaction in Reaction])


class Recalled(NamedTuple):
    history: History
    liked: Ints  # Rows, oldest first.
    withheld: Ints  # Rows that were judged, or are resting.


def recall(
    shelf: Shelf, state: UserState, request: RequestBody, policy: str, resting_since: float
) -> Recalled:
    rows, facts = shelf.rows(state.index), state.columns()
    if len(rows) and rows.item(rows.argmin()) < 0:
        rows, facts = rows[rows >= 0], facts[rows >= 0]
    # Array indexing converts any other type to this one, at each use.
    reactions, arms = facts["reaction"].astype(np.intp), facts["arm"]
    if state.policies and state.policies != (policy,):
        own = state.policies.index(policy) if policy in state.policies else -1
        arms = np.where(facts["policy"] == own, arms, NO_ARM)
    withheld = _IS_VERDICT[reactions]
    if request.candidates is None:
        withheld |= facts["time"] > resting_since
    favourites = request.favourite_categories or state.favourites
    history = History(rows, reactions, facts["reward"], arms, favourites)
    return Recalled(history, rows[_IS_POSITIVE[reactions]], rows[withheld])
