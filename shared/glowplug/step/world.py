"""What the step is given, and what it gives back."""

from typing import NamedTuple

from glowplug.config.rules import Rules
from glowplug.contracts.answers import Profile, Receipt, Recommendation
from glowplug.contracts.outcomes import Outcome
from glowplug.policies.model import Model
from glowplug.users.state import UserState


class World(NamedTuple):
    """Everything that is the same for every user."""

    model: Model
    rules: Rules


Output = Recommendation | Profile | Receipt | Outcome
Result = tuple[UserState, list[Output]]
