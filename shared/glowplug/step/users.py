"""Looks a user up, erases one, or starts a simulated one."""

from collections import Counter, defaultdict

import numpy as np

from glowplug.contracts.answers import KnownFact, Profile
from glowplug.contracts.arrays import Records
from glowplug.contracts.events import Disowning, Erasure, Lookup, Replay
from glowplug.contracts.outcomes import Erased, ReplayStarted
from glowplug.contracts.reactions import IS_POSITIVE, RATINGS
from glowplug.step.merging import erasures_of
from glowplug.step.timeline import timeline_of
from glowplug.step.world import Forward, Output, Result, World
from glowplug.users.facts import facts_of
from glowplug.users.rows import EVENTS, IMPRESSIONS, Status
from glowplug.users.state import SOURCES, UserState

_LISTED_CATEGORIES = 20


def describe(state: UserState, lookup: Lookup, world: World, now: float) -> Result:
    if lookup.deadline is not None and now > lookup.deadline:
        return state, []
    if lookup.timeline:
        return state, [timeline_of(state, lookup, world.model.catalogue)]
    catalogue, item_ids, facts = world.model.catalogue, list(state.slots), facts_of(state)
    liked = (
        catalogue.items.get(item_ids[n]) for n in facts["slot"][IS_POSITIVE[facts["reaction"]]]
    )
    liked_categories = Counter(category for item in liked if item for category in item.categories)
    counts: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for slot, name, status in EVENTS.array(state.events)[["slot", "type", "status"]].tolist():
        if status == Status.COUNTS:
            counts[slot][state.names[name]] += 1
    page, next_page = _page_of(facts[::-1], state, lookup)
    profile = Profile(
        user_id=lookup.user_id,
        request_id=lookup.request_id,
        assigned_policy=world.rules.assigned_policy(lookup.user_id),
        turns=state.turns,
        feedback_count=state.feedback_count,
        fact_count=len(facts),
        facts=[
            _spell_out(
                state,
                fact,
                item_id := item_ids[fact["slot"]],
                catalogue.title(item_id),
                counts[int(fact["slot"])],
            )
            for fact in page
        ],
        favourite_categories=state.favourites,
        liked_categories=dict(liked_categories.most_common(_LISTED_CATEGORIES)),
        next=next_page,
        merged_into=state.merged_into,
    )
    return state, [profile]


def erase(state: UserState, erasure: Erasure, _world: World, now: float) -> Result:
    """Keeps only what tells the user's old events from new ones."""
    if erasure.with_account and state.merged_into is None:
        return state, []
    erased_at = erasure.sent_at / 1000 if erasure.sent_at else now
    blank = UserState(spent_ids=state.spent_ids, erased_at=erased_at)
    blank.spend_ids(EVENTS.array(state.events)["id_hash"])
    outputs: list[Output] = [Erased(user_id=erasure.user_id, time=now, source=state.source)]
    if state.merged_into and not erasure.with_account:
        outputs += [
            Forward(Disowning(user_id=state.merged_into, visitor=visitor))
            for visitor in dict.fromkeys([erasure.user_id, *state.visitors])
        ]
    return blank, outputs + erasures_of(list(state.visitors), erased_at)


def start_replay(state: UserState, replay: Replay, _world: World, now: float) -> Result:
    if (state.slots or state.merged_into) and state.source == "live":
        raise ValueError("`user_id` names a real user, whose history a replay would wipe")
    state = UserState(source="training-replay" if replay.train else "replay")
    started = ReplayStarted(
        user_id=replay.user_id, time=now, source=state.source, best_rewards=replay.best_rewards
    )
    return state, [started]


def read_cursor(after: str) -> tuple[float, str]:
    """The time and item of the last fact on the page before."""
    time, _, item_id = after.partition(":")
    try:
        return float(time), item_id
    except ValueError:
        raise ValueError("`after` must be the `next` of the page before") from None


def _page_of(newest_first: Records, state: UserState, lookup: Lookup) -> tuple[Records, str | None]:
    facts = newest_first
    if lookup.after:
        time, item_id = read_cursor(lookup.after)
        is_later_tie = (facts["time"] == time) & (
            facts["slot"] < state.slots.get(item_id, len(state.slots))
        )
        facts = facts[(facts["time"] < time) | is_later_tie]
    if len(facts) <= lookup.limit:
        return facts, None
    last = facts[lookup.limit - 1]
    return facts[: lookup.limit], f"{float(last['time'])!r}:{list(state.slots)[last['slot']]}"


def _spell_out(
    state: UserState, fact: np.void, item_id: str, title: str, counts: Counter[str]
) -> KnownFact:
    event = EVENTS.at(state.events, fact["event"]) if fact["event"] >= 0 else None
    shown = (
        IMPRESSIONS.at(state.impressions, fact["impression"]) if fact["impression"] >= 0 else None
    )
    silence = "shown" if shown and shown.first_turn in state.open_lists.values() else "ignored"
    return KnownFact(
        item_id=item_id,
        title=title,
        reaction=state.names[event.type] if event else silence,
        value=event.value if event and (event.value or event.reaction in RATINGS) else None,
        reward=float(str(fact["reward"])),  # 0.8, not 0.800000011920929.
        time=float(fact["time"]) or None,
        source=SOURCES[event.source] if event else state.source,
        policy=state.names[shown.policy] if shown else None,
        events=dict(counts),
    )
