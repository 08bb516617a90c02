"""What the step is given, and what it gives back."""

from typing import NamedTuple

from glowplug.config.rules import Rules
from glowplug.contracts.answers import Profile, Recommendation
from glowplug.contracts.outcomes import Outcome
from glowplug.ranking.shelf import Shelf
from glowplug.users.state import UserState


class World(NamedTuple):
    """Everything that is the same for every user."""

    shelf: Shelf
    rules: Rules


Output = Recommendation | Profile | Outcome
Result = tuple[UserState, list[Output]]
