"""What the step is given, and what it gives back."""

from collections.abc import Mapping
from typing import NamedTuple

from glowplug.config.placements import placement_named
from glowplug.config.rules import Rules
from glowplug.contracts.answers import MergeReceipt, Profile, Receipt, Recommendation
from glowplug.contracts.events import Event, Request
from glowplug.contracts.list_rules import PlacementBody
from glowplug.contracts.outcomes import Outcome
from glowplug.policies.model import Model
from glowplug.users.state import UserState


class World(NamedTuple):
    """Everything that is the same for every user."""

    model: Model
    rules: Rules
    placements: Mapping[str, PlacementBody] = {}  # The app's own.

    def placement_of(self, request: Request) -> PlacementBody:
        return request.stored_placement or placement_named(request.placement, self.placements)

    def policy_of(self, request: Request) -> str:
        named = request.policy or self.placement_of(request).policy
        return named or self.rules.assigned_policy(request.user_id)


class Forward(NamedTuple):
    """An event for another user, which the step's caller must deliver at least once."""

    event: Event


Output = Recommendation | Profile | Receipt | MergeReceipt | Forward | Outcome
Result = tuple[UserState, list[Output]]
