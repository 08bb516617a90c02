"""The one pure step: (state, events, world, now) -> (state, outputs).

The worker, the offline evaluation and the in-process `Recommender` all call it, so an offline
number is the number that production gets.
"""

from collections.abc import Callable, Iterable
from typing import Any

from glowplug.contracts import events
from glowplug.step import learning, serving, users
from glowplug.step.world import Output, Result, World
from glowplug.users.state import UserState

__all__ = ["Output", "World", "step"]

_HANDLERS: dict[type, Callable[[UserState, Any, World, float], Result]] = {
    events.Request: serving.answer,
    events.Retraction: serving.retract,
    events.Tick: serving.expire,
    events.Feedback: learning.take_feedback,
    events.Import: learning.take_import,
    events.Lookup: users.describe,
    events.Replay: users.start_replay,
    events.Erasure: users.erase,
}


def step(state: UserState, user_events: Iterable[events.Event], world: World, now: float) -> Result:
    """Applies one user's events in order.

    The given state is never changed, and comes back as it is if the events change nothing.
    An event that breaks a rule, such as a rating off the scale, raises ValueError.
    """
    outputs: list[Output] = []
    for event in user_events:
        state, more = _HANDLERS[type(event)](state, event, world, now)
        outputs += more
    return state, outputs
