"""Joins a visitor's events and impressions to an account's, and takes them out again."""

import numpy as np

from glowplug.users.rows import EVENTS, IMPRESSIONS
from glowplug.users.state import HASH_BYTES, UserState, owner_hash
from glowplug.users.trimming import keep_impressions, trim


def adopted(account: UserState, history: UserState, visitor: str | None) -> UserState:
    """The visitor's turns are numbered on from the account's, and their lists keep their ids."""
    state = account.copy()
    slots = np.array([state.slot_of(item_id) for item_id in history.slots], int)
    names = np.array([state.name_index(name) for name in history.names], int)
    events, shown = (
        EVENTS.array(history.events).copy(),
        IMPRESSIONS.array(history.impressions).copy(),
    )
    for rows, named, turns in (
        (events, ["type"], ["turn", "revenue_turn"]),
        (shown, ["placement", "policy"], ["first_turn"]),
    ):
        rows["slot"] = slots[rows["slot"]]
        rows["visitor"][rows["visitor"] == 0] = owner_hash(visitor) if visitor else 0
        for field in named:
            rows[field] = names[rows[field]]
        for field in turns:
            rows[field][rows[field] > 0] += state.turns
    shown["reason_slot"] = np.append(0, slots + 1)[shown["reason_slot"]]
    together = np.concatenate([events, EVENTS.array(state.events)])
    state.events = together[np.argsort(together["time"], kind="stable")].tobytes()
    state.impressions += shown.tobytes()
    state.turns += history.turns
    state.feedback_count += history.feedback_count
    state.favourites = state.favourites or history.favourites
    state.spend_ids(np.frombuffer(history.spent_ids, f"u{HASH_BYTES}"))
    if history.trimmed_until is not None:
        state.trimmed_until = max(history.trimmed_until, state.trimmed_until or 0.0)
    trim(state)
    return state


def disowned(account: UserState, visitor: str) -> UserState:
    state, events = account.copy(), EVENTS.array(account.events)
    is_theirs = events["visitor"] == owner_hash(visitor)
    state.spend_ids(events["id_hash"][is_theirs])
    state.events = events[~is_theirs].tobytes()
    state.feedback_count = max(state.feedback_count - int(is_theirs.sum()), 0)
    keep_impressions(state, IMPRESSIONS.array(state.impressions)["visitor"] != owner_hash(visitor))
    return state
