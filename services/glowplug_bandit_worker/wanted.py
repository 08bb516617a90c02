"""Tells model-refresh which policies are in use, so that it trains those and no others."""

from glowplug.contracts.events import Request
from glowplug.policies import POLICIES
from glowplug.step import World
from glowplug.streaming.control import Wanted

_REPEAT_SECONDS = 3600


class WantedPolicies:
    def __init__(self) -> None:
        self._told_at: dict[str, float] = {}

    def news_of(self, request: Request, world: World, now: float) -> Wanted | None:
        """What to say about this request, unless it has been said lately."""
        name = world.terms_of(request).policy
        if name == "default" or name not in POLICIES or not POLICIES[name].needs:
            return None
        if now < self._told_at.get(name, 0.0) + _REPEAT_SECONDS:
            return None
        self._told_at[name] = now
        return Wanted(policy=name, time=now)
