"""Takes feedback into a user's state, or withdraws it."""

from glowplug.config.event_types import EventType, event_type
from glowplug.config.rules import Rules
from glowplug.contracts.events import Feedback, check_time
from glowplug.contracts.outcomes import Ignored, Reacted, Undone
from glowplug.contracts.reactions import Reaction
from glowplug.step import credit
from glowplug.step.experiments import count_goals
from glowplug.step.lists import named_list, report, showing_of
from glowplug.step.world import Output, Result, World
from glowplug.users.rows import EVENTS, Status, UserEvent
from glowplug.users.state import SOURCES, UserState, id_hash
from glowplug.users.trimming import trim


def judge(feedback: Feedback, rules: Rules, now: float) -> tuple[EventType, Reaction, float]:
    """Its type, reaction and reward. Feedback that breaks a rule is a ValueError."""
    check_time(feedback.timestamp, now)
    kind = event_type(feedback.acts_like or feedback.type, rules.event_types)
    if feedback.undo:
        return kind, kind.reaction, 0.0
    return kind, *kind.judge(feedback.value, feedback.scale or rules.rating_scale)


def take_feedback(state: UserState, feedback: Feedback, world: World, now: float) -> Result:
    kind, reaction, reward = judge(feedback, world.rules, now)
    if (hashed_id := id_hash(feedback.event_id)) and state.has_seen(hashed_id):
        return state, []

    before, state = state.events, state.copy()
    state.feedback_count += 1
    slot = state.slot_of(feedback.item_id)
    earlier = list(state.events_of(slot).values())
    time = feedback.timestamp
    if time is None:  # It is then the latest, even after a stamp from a clock that runs fast.
        time = max(now, earlier[-1].time) if earlier else now
    event = UserEvent(
        slot,
        state.name_index(feedback.type),
        reaction,
        kind.hides,
        kind.repeats,
        SOURCES.index(state.source),
        time,
        feedback.value or 0.0,
        reward,
        hashed_id,
    )
    if feedback.undo:
        outputs = undo(state, feedback.user_id, event, feedback.event_id, now)
    else:
        outputs = [_accept(state, feedback, kind, event, earlier, now)]
    if state.enrolments:
        outputs += count_goals(state, feedback.user_id, before, world, now)
    trim(state)
    return state, outputs


def undo(
    state: UserState,
    user_id: str,
    request: UserEvent,
    event_id: str | None,
    now: float,
    up_to: float = float("inf"),
) -> list[Output]:
    """Withdraws the latest event, `up_to` a time, with the type and item of the `request`."""
    outcome = Undone(
        user_id=user_id,
        time=now,
        source=SOURCES[request.source],
        item_id=list(state.slots)[request.slot],
        type=state.names[request.type],
        event_id=event_id,
        reacted_at=None,
        value=None,
        showing=None,
        gain=0.0,
    )
    events = state.events_of(request.slot)
    places = [
        n for n, event in events.items() if event.type == request.type and event.time <= up_to
    ]
    if not places:
        state.add_event(request._replace(status=Status.UNMATCHED_UNDO))
        return [outcome]
    place = places[-1]
    event = events.pop(place)
    state.events = EVENTS.spliced(
        state.events, place, place + 1, event._replace(status=Status.WITHDRAWN)
    )
    state.add_event(request._replace(status=Status.UNDO))
    outcome.reacted_at, outcome.value = event.time, event.value or None
    outcome.revenue = credit.revenue(state, user_id, event.revenue_turn, -event.value)

    shown = next((one for one in state.impressions_of(event.slot) if one.turn == event.turn), None)
    if shown is None:
        return [outcome]
    others = [other for other in events.values() if other.turn == event.turn]
    gain, clicks = credit.added_by(event, others)
    outcome.showing, outcome.gain, outcome.clicks = (
        showing_of(state, user_id, shown),
        -gain,
        -clicks,
    )
    if others or not shown.silence_is_skip or shown.first_turn in state.open_lists.values():
        return [outcome]
    return [outcome, *report(Ignored, state, user_id, [shown], now)]


def _accept(
    state: UserState,
    feedback: Feedback,
    kind: EventType,
    event: UserEvent,
    earlier: list[UserEvent],
    now: float,
) -> Reacted:
    user_id, showings = feedback.user_id, credit.creditable(state.impressions_of(event.slot), event)
    named = named_list(state, user_id, feedback.recommendation_id)
    shown = next(
        (one for one in named if one.slot == event.slot), credit.last_showing(showings, event)
    )
    gain, clicks, revenue_turn = 0.0, 0, 0
    if shown:
        gain, clicks = credit.added_by(event, [one for one in earlier if one.turn == shown.turn])
    if kind.is_revenue and event.value:
        revenue_turn = credit.earning_list(event, earlier, showings, named)
    state.add_event(UserEvent(*event[:-4], shown.turn if shown else 0, revenue_turn))
    return Reacted(
        user_id=user_id,
        time=now,
        source=state.source,
        item_id=feedback.item_id,
        type=feedback.type,
        reaction=Reaction(event.reaction),
        value=feedback.value,
        reward=event.reward,
        reacted_at=event.time,
        event_id=feedback.event_id,
        recommendation_id=feedback.recommendation_id,
        context=feedback.context,
        stands=credit.standing([*earlier, event]) is event,
        showing=showing_of(state, user_id, shown) if shown else None,
        gain=gain,
        clicks=clicks,
        revenue=credit.revenue(state, user_id, revenue_turn, event.value),
    )
