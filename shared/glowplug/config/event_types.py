"""What each type of event means. A new type is one more row of `EVENT_TYPES`."""

from collections.abc import Mapping
from enum import IntEnum
from typing import Literal, NamedTuple

from glowplug.contracts import limits
from glowplug.contracts.reactions import Reaction, Scale


class Hides(IntEnum):
    """What becomes of the item in that user's lists. The numbers are stored."""

    NOTHING = 0
    FOR_A_WHILE = 1  # It rests, in placements where items do.
    FOR_GOOD = 2


class EventType(NamedTuple):
    reaction: (
        Reaction  # What the models take it for. The first CLICK on a list's item is its click.
    )
    reward: float
    repeats: bool  # Each one counts. Otherwise it stands until a later one takes its place.
    hides: Hides
    value: Literal["rating", "money"] | None = None  # A rating decides the reaction and the reward.
    is_revenue: bool = False

    def judge(self, value: float | None, scale: Scale) -> tuple[Reaction, float]:
        """The reaction and reward of one event. A `value` that does not suit is a ValueError."""
        if self.value == "rating":
            return scale.judge(value)
        if value is not None and self.value is None:
            raise ValueError("`value` goes only with a rating, or with a type that carries money")
        if value is not None and not 0 <= value <= limits.MONEY:
            raise ValueError(f"`value` must be an amount from 0 to {limits.MONEY:g}, not {value}")
        return self.reaction, self.reward


EVENT_TYPES = {
    "rating": EventType(Reaction.HIGH_RATING, 1.0, False, Hides.FOR_GOOD, "rating"),
    "like": EventType(Reaction.LIKE, 1.0, False, Hides.FOR_GOOD),
    "dislike": EventType(Reaction.DISLIKE, 0.0, False, Hides.FOR_GOOD),
    "skip": EventType(Reaction.SKIP, 0.0, False, Hides.FOR_A_WHILE),
    "click": EventType(Reaction.CLICK, 1.0, True, Hides.FOR_A_WHILE),
    "view": EventType(Reaction.CLICK, 1.0, True, Hides.NOTHING, "money"),
    "cart": EventType(Reaction.CLICK, 1.0, True, Hides.NOTHING, "money"),
    "purchase": EventType(Reaction.CLICK, 1.0, True, Hides.NOTHING, "money", is_revenue=True),
}


def event_type(name: str, custom: Mapping[str, str]) -> EventType:
    """`custom` says which built-in type each custom one acts like."""
    found = EVENT_TYPES.get(custom.get(name, name))
    if found is None:
        raise ValueError(
            f"`type` must be one of {', '.join([*EVENT_TYPES, *custom])}, not {name!r}"
        )
    return found


def type_of(reaction: int) -> str:
    """The first type with this reaction, for stored data that holds only the reaction."""
    reaction = Reaction.HIGH_RATING if reaction == Reaction.LOW_RATING else reaction
    return next(name for name, row in EVENT_TYPES.items() if row.reaction == reaction)
