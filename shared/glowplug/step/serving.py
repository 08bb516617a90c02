"""The life of a list: served, perhaps repeated or retracted, and at last stale."""

from itertools import count
from typing import Any
from zlib import crc32

import msgspec
from msgspec.structs import replace

from glowplug.contracts.answers import Recommendation, Recommended
from glowplug.contracts.events import Request, Retraction, Tick
from glowplug.contracts.outcomes import Ignored, Retracted, Shown
from glowplug.contracts.reactions import Reaction
from glowplug.policies.base import NO_ARM
from glowplug.ranking.rank import Picks, rank
from glowplug.ranking.shelf import Shelf
from glowplug.step.world import Output, Result, World
from glowplug.users.state import SOURCES, Fact, Slate, UserState

REMEMBERED_SLATES = 8


_pack_picks = msgspec.msgpack.Encoder().encode
_unpack_picks = msgspec.msgpack.Decoder(Picks).decode


def answer(state: UserState, request: Request, world: World, now: float) -> Result:
    """Answers a request. The recommendation is the last output."""
    if request.deadline is not None and now > request.deadline:
        return state, []
    shelf, rules = world
    if request.request_id is not None and not request.preview:
        for slate in state.slates:
            if slate.request_id == request.request_id:
                return _repeat(state, slate, request, shelf)

    policy = request.policy or rules.assigned_policy(request.user_id)
    picks = rank(shelf, rules, state, request, policy, now)
    slate = Slate(
        request.request_id,
        request.deadline,
        now,
        policy,
        request.policy is None,
        shelf.model_version,
        state.turns + 1,
        _pack_picks(picks) if request.request_id else b"",
        _reactions_to(state, picks.item_ids) if request.request_id else {},
    )
    recommendation = _present(slate, picks, request.user_id, shelf)
    if request.preview:
        return state, [recommendation]

    state = state.copy()
    outputs = _give_up_waiting(state, request.user_id, now)
    state.favourites = request.favourite_categories or state.favourites
    _record(state, slate, picks)
    names = shelf.policy(policy).arm_names
    arms = ["" if arm == NO_ARM else names[arm] for arm in picks.arms] if names else []
    details = {"recommendation_id": recommendation.recommendation_id, "arms": arms}
    shown = _report(Shown, state, request.user_id, slate, state.waiting.copy(), now, **details)
    return state, [*outputs, shown, recommendation]


def retract(state: UserState, retraction: Retraction, _world: World, now: float) -> Result:
    """Undoes a list that nobody saw. Items that got a reaction all the same are kept."""
    attempt = (retraction.request_id, retraction.deadline)
    slate = next((s for s in state.slates if (s.request_id, s.deadline) == attempt), None)
    if slate is None:
        return state, []
    state = state.copy()
    if slate is state.slates[-1]:
        state.waiting = {}
    state.slates = tuple(other for other in state.slates if other is not slate)

    unseen: dict[str, int] = {}
    forgotten: set[str] = set()
    for position, item_id in enumerate(_unpack_picks(slate.picks).item_ids):
        fact = state.fact(item_id)
        if fact is None or fact.first_turn != slate.first_turn:
            continue
        if fact.reaction == Reaction.IGNORED:
            forgotten.add(item_id)
        elif item_id in slate.overwritten and fact.time == slate.time and not fact.credit:
            state.put(item_id, slate.overwritten[item_id])
        else:
            continue
        unseen[item_id] = position
    state.forget(forgotten)
    return state, [_report(Retracted, state, retraction.user_id, slate, unseen, now)]


def expire(state: UserState, tick: Tick, world: World, now: float) -> Result:
    """Once the last list is stale, its silence counts, and the remembered lists are let go."""
    if not state.slates or now < state.slates[-1].time + world.rules.silence_seconds:
        return state, []
    state = state.copy()
    outputs = _give_up_waiting(state, tick.user_id, now)
    state.slates = ()
    return state, outputs


def _reactions_to(state: UserState, item_ids: list[str]) -> dict[str, Fact]:
    known = {item_id: state.fact(item_id) for item_id in state.index.keys() & item_ids}
    return {
        i: fact for i, fact in sorted(known.items()) if fact and fact.reaction != Reaction.IGNORED
    }


def _repeat(state: UserState, slate: Slate, request: Request, shelf: Shelf) -> Result:
    if slate.deadline != request.deadline:
        # The list now belongs to this attempt, so that retracting an earlier one leaves it alone.
        state = state.copy()
        repeated = replace(slate, deadline=request.deadline)
        state.slates = tuple(repeated if other is slate else other for other in state.slates)
    return state, [_present(slate, _unpack_picks(slate.picks), request.user_id, shelf)]


def _present(slate: Slate, picks: Picks, user_id: str, shelf: Shelf) -> Recommendation:
    items = map(shelf.items.get, picks.item_ids)
    reasons = map(shelf.explainer.spell_out, picks.reasons)
    micros, user_hash = int(slate.time * 1e6), crc32(user_id.encode())
    return Recommendation(
        user_id=user_id,
        request_id=slate.request_id,
        recommendation_id=f"{micros << 32 | user_hash:x}-{slate.first_turn}",
        items=[
            Recommended(item.item_id, score, item.title, reason)
            for item, score, reason in zip(items, picks.scores, reasons, strict=True)
            if item is not None and not item.deleted
        ],
        policy=slate.policy,
        model_version=slate.model_version,
    )


def _record(state: UserState, slate: Slate, picks: Picks) -> None:
    """Stores each item as a weak skip at once. Only telling the log waits for the silence."""
    if slate.policy not in state.policies:
        state.policies += (slate.policy,)
    shown = Fact(
        source=SOURCES.index(state.source),
        time=slate.time,
        first_turn=slate.first_turn,
        policy=state.policies.index(slate.policy),
        assigned=slate.assigned,
        model_version=slate.model_version,
    )
    state.put_shown(picks.item_ids, picks.arms, shown)
    state.turns += len(picks.item_ids)
    repeatable = [earlier for earlier in state.slates[1 - REMEMBERED_SLATES :] if earlier.picks]
    state.slates = (*repeatable, slate)
    state.waiting = dict(zip(picks.item_ids, count()))
    state.trim()


def _give_up_waiting(state: UserState, user_id: str, now: float) -> list[Output]:
    waiting, state.waiting = state.waiting, {}
    return [_report(Ignored, state, user_id, state.slates[-1], waiting, now)] if waiting else []


def _report[SlateOutcome: (Shown, Ignored, Retracted)](
    kind: type[SlateOutcome],
    state: UserState,
    user_id: str,
    slate: Slate,
    positions: dict[str, int],
    now: float,
    **details: Any,
) -> SlateOutcome:
    return kind(
        user_id=user_id,
        time=now,
        source=state.source,
        policy=slate.policy,
        assigned=slate.assigned,
        model_version=slate.model_version,
        first_turn=slate.first_turn,
        positions=positions,
        **details,
    )
