"""What a user did with an item, and the reward that it is worth."""

import math
from enum import IntEnum
from typing import Literal, Self

import msgspec

FeedbackType = Literal["rating", "click", "like", "dislike", "skip"]


class Reaction(IntEnum):
    """The numbers are stored in state and in the archive, so they never change."""

    IGNORED = 0  # Shown with no reaction: a weak skip.
    SKIP = 1
    CLICK = 2
    DISLIKE = 3
    LOW_RATING = 4
    HIGH_RATING = 5
    LIKE = 6


POSITIVE = frozenset({Reaction.CLICK, Reaction.HIGH_RATING, Reaction.LIKE})
NEGATIVE = frozenset({Reaction.DISLIKE, Reaction.LOW_RATING})

# From here up a reaction is a verdict: it excludes its item for good.
VERDICT = int(Reaction.DISLIKE)

# Of two reactions to one item the stronger stands, and of two equally strong ones the later.
STRENGTH = tuple(min(int(reaction), VERDICT) for reaction in Reaction)

_LIKED_REWARD = 0.8
_FIXED_REWARDS = {
    "click": (Reaction.CLICK, 1.0),
    "like": (Reaction.LIKE, 1.0),
    "dislike": (Reaction.DISLIKE, 0.0),
    "skip": (Reaction.SKIP, 0.0),
}


class Scale(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A rating scale. Ratings from `like_at` up are hits; by default, rewards from 0.8 up."""

    low: float = 0.0
    high: float = 5.0
    like_at: float | None = None

    def __post_init__(self) -> None:
        if not (self.low < self.high and math.isfinite(self.high - self.low)):
            raise ValueError(f"the scale {self} does not rise from LOW to HIGH")
        if self.like_at is not None and not self.low <= self.like_at <= self.high:
            raise ValueError(f"the like threshold {self.like_at:g} is outside the scale {self}")

    def __str__(self) -> str:
        return f"{self.low:g}:{self.high:g}"

    @classmethod
    def parse(cls, text: str, like_at: float | None = None) -> Self:
        try:
            low, high = map(float, text.split(":"))
        except ValueError:
            raise ValueError(f"write the scale as LOW:HIGH, such as 1:5, not {text!r}") from None
        return cls(low, high, like_at)

    def reward(self, rating: float) -> float:
        """The rating over the scale's top, shifted first if the scale starts below zero."""
        shift = min(self.low, 0.0)
        return (rating - shift) / (self.high - shift)

    def judge(self, kind: FeedbackType, value: float | None) -> tuple[Reaction, float]:
        """The reaction and reward for one piece of feedback. A bad rating is a ValueError."""
        if kind != "rating":
            return _FIXED_REWARDS[kind]
        if value is None or not self.low <= value <= self.high:
            raise ValueError(f"`value` must be a rating on the scale {self}, not {value}")
        reward = self.reward(value)
        liked = reward >= _LIKED_REWARD - 1e-9 if self.like_at is None else value >= self.like_at
        return (Reaction.HIGH_RATING if liked else Reaction.LOW_RATING), reward
