"""A user who reacts as a real one once did."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple


class Response(NamedTuple):
    """The fields of a piece of feedback."""

    type: str
    value: float | None = None


_SKIP = Response("skip")
_CLICK = Response("click")


@dataclass(frozen=True)
class SimulatedUser:
    """`responses` and `rewards` are by item id, and `hits` are the items that the user liked."""

    user_id: str
    responses: Mapping[str, Response | None]
    rewards: dict[str, float]
    hits: frozenset[str]
    otherwise: Response | None = _SKIP

    def react(self, item_id: str) -> Response | None:
        """What the user sends on seeing this item. Only a user who just clicks is ever silent."""
        return self.responses.get(item_id, self.otherwise)

    @cached_property
    def best_rewards(self) -> list[float]:
        """Every reward that this user can give, best first."""
        return sorted(self.rewards.values(), reverse=True)

    def clicks_only(self) -> SimulatedUser:
        """The same user in an app that hears of nothing but clicks, which go to their hits."""
        responses = {
            item_id: _CLICK if item_id in self.hits else None for item_id in self.responses
        }
        rewards = dict.fromkeys(self.hits, 1.0)
        return SimulatedUser(self.user_id, responses, rewards, self.hits, otherwise=None)
