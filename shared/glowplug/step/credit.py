"""Attribution: the reward, the click and the revenue that an event earns for a list."""

from operator import attrgetter

from glowplug.contracts.outcomes import Revenue
from glowplug.contracts.reactions import STRENGTH, Reaction
from glowplug.step.lists import showing_of
from glowplug.users.rows import Impression, UserEvent
from glowplug.users.state import UserState

_WINDOW_SECONDS = 7 * 24 * 3600
_CLOCK_ERROR_SECONDS = 60


def creditable(showings: list[Impression], event: UserEvent) -> list[Impression]:
    """Those that came before the event, which may have been reported late."""
    earlier = (one for one in showings if one.time <= event.time + _CLOCK_ERROR_SECONDS)
    return sorted(earlier, key=attrgetter("time"))  # A merge can put them out of order.


def last_showing(showings: list[Impression], event: UserEvent) -> Impression | None:
    """A visit to an item weeks after it was shown owes nothing to that. A verdict may come late."""
    if showings and not (event.repeats and showings[-1].time < event.time - _WINDOW_SECONDS):
        return showings[-1]
    return None


def standing(events: list[UserEvent]) -> UserEvent:
    """The strongest, then the latest, then the last to arrive."""
    if len(events) == 1:
        return events[0]
    return max(reversed(events), key=lambda event: (STRENGTH[event.reaction], event.time))


def added_by(event: UserEvent, others: list[UserEvent]) -> tuple[float, int]:
    """The reward and the clicks that an event adds to an impression that has these others."""
    gain = standing([*others, event]).reward - (standing(others).reward if others else 0.0)
    had_click = any(other.reaction == Reaction.CLICK for other in others)
    return round(gain, 6), int(event.reaction == Reaction.CLICK and not had_click)


def earning_list(
    purchase: UserEvent,
    earlier: list[UserEvent],
    showings: list[Impression],
    named: list[Impression],
) -> int:
    """The first turn of the list that earns a purchase's value, or 0 if none does.

    That is the list that it names, or else the last in which the item was clicked within the
    window. Failing that, the purchase is itself the click on a showing within the window.
    """
    if named:
        return named[0].first_turn
    since = purchase.time - _WINDOW_SECONDS
    clicked_at: dict[int, float] = {}
    for event in earlier:
        if (
            event.reaction == Reaction.CLICK
            and event.time <= purchase.time
            and not event.revenue_turn
        ):
            clicked_at.setdefault(event.turn, event.time)
    clicks = [(clicked_at[one.turn], one.first_turn) for one in showings if one.turn in clicked_at]
    if clicks and max(clicks)[0] >= since:
        return max(clicks)[1]
    return showings[-1].first_turn if showings and showings[-1].time >= since else 0


def revenue(state: UserState, user_id: str, first_turn: int, amount: float) -> Revenue | None:
    shown = state.list_at(first_turn) if first_turn else []
    if not shown:
        return None
    showing = showing_of(state, user_id, shown[0])
    return Revenue(amount, showing.recommendation_id or "", showing.placement, showing.policy)
