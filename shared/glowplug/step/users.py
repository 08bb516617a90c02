"""Looks a user up, erases one, or starts a simulated one."""

from collections import Counter
from typing import Any

import numpy as np

from glowplug.contracts.answers import KnownFact, Profile
from glowplug.contracts.events import Erasure, Lookup, Replay
from glowplug.contracts.outcomes import Erased, ReplayStarted
from glowplug.contracts.reactions import POSITIVE
from glowplug.ranking.shelf import Shelf
from glowplug.step.world import Result, World
from glowplug.users.state import SOURCES, Fact, UserState

_LISTED_FACTS = 500
_LISTED_CATEGORIES = 20
_REACTION_NAMES = ("ignored", "skip", "click", "dislike", "rating", "rating", "like")


def describe(state: UserState, lookup: Lookup, world: World, now: float) -> Result:
    if lookup.deadline is not None and now > lookup.deadline:
        return state, []
    shelf = world.shelf
    facts = dict(zip(state.index, map(Fact._make, state.columns().tolist()), strict=True))
    newest_first = sorted(facts, key=lambda item_id: facts[item_id].time, reverse=True)
    liked_categories = Counter(
        category
        for item_id, fact in facts.items()
        if fact.reaction in POSITIVE and item_id in shelf.items
        for category in shelf.items[item_id].categories
    )
    profile = Profile(
        user_id=lookup.user_id,
        request_id=lookup.request_id,
        assigned_policy=world.rules.assigned_policy(lookup.user_id),
        turns=state.turns,
        feedback_count=state.feedback_count,
        fact_count=len(facts),
        facts=[_spell_out(state, shelf, i, facts[i]) for i in newest_first[:_LISTED_FACTS]],
        favourite_categories=state.favourites,
        liked_categories=dict(liked_categories.most_common(_LISTED_CATEGORIES)),
    )
    return state, [profile]


def erase(state: UserState, erasure: Erasure, _world: World, now: float) -> Result:
    return UserState(), [Erased(user_id=erasure.user_id, time=now, source=state.source)]


def start_replay(state: UserState, replay: Replay, _world: World, now: float) -> Result:
    if state.index and state.source == "live":
        raise ValueError("`user_id` names a real user, whose history a replay would wipe")
    state = UserState(source="training-replay" if replay.train else "replay")
    started = ReplayStarted(
        user_id=replay.user_id, time=now, source=state.source, best_rewards=replay.best_rewards
    )
    return state, [started]


def _spell_out(state: UserState, shelf: Shelf, item_id: str, fact: Fact) -> KnownFact:
    name: Any = _REACTION_NAMES[fact.reaction]
    return KnownFact(
        item_id=item_id,
        title=shelf.title(item_id),
        reaction="shown" if name == "ignored" and item_id in state.waiting else name,
        value=_as_sent(fact.value) if name == "rating" else None,
        reward=_as_sent(fact.reward),
        time=fact.time or None,
        source=SOURCES[fact.source],
        policy=state.policies[fact.policy] if fact.first_turn else None,
    )


def _as_sent(stored: float) -> float:
    """The shortest decimal that was stored as this float32: 0.8, not 0.800000011920929."""
    return float(str(np.float32(stored)))
