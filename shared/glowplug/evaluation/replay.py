"""Plays simulated users against a recommender, turn by turn."""

from dataclasses import dataclass
from typing import Literal, Protocol
from zlib import crc32

from glowplug.contracts.answers import Recommendation
from glowplug.contracts.events import Event, Feedback, Request
from glowplug.evaluation.simulated import Response, SimulatedUser
from glowplug.step import World, step
from glowplug.users.state import UserState

# The clock stands still, so that a shown item rests for the whole replay.
NOW = 2e9


@dataclass(frozen=True)
class Plan:
    """Each place in a list is one turn. On `rated`, only the user's own items may be shown."""

    turns: int = 100
    k: int = 1
    protocol: Literal["catalogue", "rated"] = "catalogue"


class Visit(Protocol):
    """One new user's dealings with a recommender."""

    def recommend(self, k: int, candidates: list[str] | None) -> list[str]:
        """Up to `k` items that this user has not been shown."""

    def learn(self, item_id: str, response: Response) -> None: ...


class StepVisit:
    """A visit to Glowplug, through the step that the worker runs."""

    def __init__(
        self, world: World, policy: str, user_id: str, seed: int = 0, now: float = NOW
    ) -> None:
        self._now = now
        self._world = world
        self._policy = policy
        self._user_id = user_id
        self._seed = crc32(user_id.encode(), seed)  # With seed 0, what a live request gets.
        self._state = UserState()
        self._events: list[Event] = []

    def recommend(self, k: int, candidates: list[str] | None) -> list[str]:
        request = Request(
            user_id=self._user_id, k=k, policy=self._policy, candidates=candidates, seed=self._seed
        )
        self._state, outputs = step(self._state, (*self._events, request), self._world, self._now)
        self._events.clear()
        answer = outputs[-1]
        assert isinstance(answer, Recommendation)
        return [item.item_id for item in answer.items]

    def learn(self, item_id: str, response: Response) -> None:
        kind, value = response
        self._events.append(
            Feedback(user_id=self._user_id, item_id=item_id, type=kind, value=value)
        )


def play(visit: Visit, user: SimulatedUser, plan: Plan) -> list[str]:
    """The items shown, in order: `plan.turns` of them, unless they run out first."""
    shown: list[str] = []
    unshown = list(user.responses) if plan.protocol == "rated" else None
    while len(shown) < plan.turns:
        listed = visit.recommend(min(plan.k, plan.turns - len(shown)), unshown)
        if not listed:
            break
        shown += listed
        for item_id in listed:
            if unshown:
                unshown.remove(item_id)
            if response := user.react(item_id):
                visit.learn(item_id, response)
    return shown
