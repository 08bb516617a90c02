"""Reads a user's facts as rows of the model that is being served."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from glowplug.catalogue.catalogue import Catalogue
from glowplug.config.compiled import compiled
from glowplug.contracts.arrays import Bools, Floats, Ints
from glowplug.contracts.events import RequestBody
from glowplug.contracts.reactions import IS_POSITIVE, Reaction
from glowplug.policies.base import NO_ARM, History
from glowplug.policies.model import Model
from glowplug.policies.trained import TEXT_NEIGHBOURS
from glowplug.signals.contexts import context_hashes
from glowplug.signals.query import NO_NEIGHBOURS, Query
from glowplug.signals.traffic import MAX_HISTORY
from glowplug.users.facts import facts_of
from glowplug.users.rows import EVENTS, Status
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
    if request.context_items:  # For this list, it is as if the user had just clicked them.
        clicked = np.setdiff1d(catalogue.known_rows(request.context_items), rows)
        rows, liked = np.append(rows, clicked), np.append(liked, clicked)
        reactions = np.append(reactions, np.full_like(clicked, Reaction.CLICK))
        rewards = np.append(rewards, np.ones(len(clicked), np.float32))
        arms = np.append(arms, np.full_like(clicked, NO_ARM))
    named = request.favourite_categories
    favourites = state.favourites if named is None else named
    return History(rows, reactions, rewards, arms, favourites), liked


def read_query(
    model: Model, state: UserState, request: RequestBody, eligible: Bools, now: float
) -> Query:
    """The request as the sources take it, with the user's positive events in order."""
    events = EVENTS.array(state.events)
    rows = model.catalogue.rows(state.slots)[events["slot"]]
    counts = (
        IS_POSITIVE[events["reaction"]] & (events["status"] == Status.COUNTS.value) & (rows >= 0)
    )
    times = model.signals.clock.read(np.append(events["time"][counts][-MAX_HISTORY:], now))
    return blank_query(model, eligible)._replace(
        rows=rows[counts][-MAX_HISTORY:].astype(np.int32),
        times=times[:-1],
        now=times.item(-1),
        context_items=model.catalogue.known_rows(request.context_items).astype(np.int32),
        context=context_hashes(request.context),
    )


def blank_query(model: Model, eligible: Bools) -> Query:
    neighbours: Any = model.constants.get(TEXT_NEIGHBOURS, NO_NEIGHBOURS)
    return Query(
        np.empty(0, np.int32),
        np.empty(0),
        0.0,
        eligible,
        text=model.text,
        text_neighbours=neighbours,
    )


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
