"""What the step is given, and what it gives back."""

from collections.abc import Mapping
from typing import NamedTuple

from glowplug.config.experiments import Experiments
from glowplug.config.placements import placement_named
from glowplug.config.rules import Rules
from glowplug.contracts.answers import MergeReceipt, Profile, Receipt, Recommendation, Timeline
from glowplug.contracts.events import Event, Request
from glowplug.contracts.experiments import Experiment
from glowplug.contracts.list_rules import ListRules, PlacementBody
from glowplug.contracts.outcomes import Outcome
from glowplug.policies.model import Model
from glowplug.users.state import UserState


class Terms(NamedTuple):
    """What one request is served under."""

    placement: PlacementBody
    policy: str
    is_assigned: bool  # `GLOWPLUG_POLICIES` chose the policy.
    experiment: Experiment | None = None
    arm: str | None = None

    @property
    def layers(self) -> tuple[ListRules, ...]:
        if self.experiment and self.arm:
            return self.placement, self.experiment.arms[self.arm]
        return (self.placement,)


class World(NamedTuple):
    """Everything that is the same for every user."""

    model: Model
    rules: Rules
    placements: Mapping[str, PlacementBody] = {}  # The app's own.
    experiments: Experiments = Experiments()
    forced_policy: str | None = None

    def terms_of(self, request: Request) -> Terms:
        """A request that names its policy, or tries out a draft, is in no experiment."""
        placement = (
            request.draft
            or request.stored_placement
            or placement_named(request.placement, self.placements)
        )
        experiment = (
            None
            if request.policy or request.draft
            else self.experiments.running.get(request.placement)
        )
        arm = experiment.arm_of(request.user_id) if experiment else None
        of_the_arm = experiment.arms[arm].policy if experiment and arm else None
        named = self.forced_policy or request.policy or of_the_arm or placement.policy
        policy = named or self.rules.assigned_policy(request.user_id)
        return Terms(placement, policy, not named, experiment, arm)


class Forward(NamedTuple):
    """An event for another user, which the step's caller must deliver at least once."""

    event: Event


Output = Recommendation | Profile | Timeline | Receipt | MergeReceipt | Forward | Outcome
Result = tuple[UserState, list[Output]]
