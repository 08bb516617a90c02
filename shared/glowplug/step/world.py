"""What the step is given, and what it gives back."""

from typing import NamedTuple

from glowplug.answers import Profile, Recommendation
from glowplug.outcomes import Outcome
from glowplug.ranking.shelf import Shelf
from glowplug.rules import Rules
from glowplug.state import UserState


class World(NamedTuple):
    """Everything that is the same for every user."""

    shelf: Shelf
    rules: Rules


Output = Recommendation | Profile | Outcome
Result = tuple[UserState, list[Output]]
