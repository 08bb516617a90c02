"""What the models make of an event, and the scale that ratings are on."""

import math
from enum import IntEnum
from typing import Self

import msgspec
import numpy as np


class Reaction(IntEnum):
    """The numbers are stored, so they never change. Their order means nothing."""

    IGNORED = 0  # Shown in a feed, with no reaction: a weak skip.
    SKIP = 1
    CLICK = 2
    DISLIKE = 3
    LOW_RATING = 4
    HIGH_RATING = 5
    LIKE = 6


POSITIVE = frozenset({Reaction.CLICK, Reaction.HIGH_RATING, Reaction.LIKE})
NEGATIVE = frozenset({Reaction.DISLIKE, Reaction.LOW_RATING})
RATINGS = frozenset({Reaction.LOW_RATING, Reaction.HIGH_RATING})

# Of two reactions to one item the stronger stands, and of two equally strong ones the later.
_STRENGTHS = {
    Reaction.IGNORED: 0,
    Reaction.SKIP: 1,
    Reaction.CLICK: 2,
    Reaction.DISLIKE: 3,
    Reaction.LOW_RATING: 3,
    Reaction.HIGH_RATING: 3,
    Reaction.LIKE: 3,
}

# These are indexed by a reaction's number.
STRENGTH = np.array([_STRENGTHS[reaction] for reaction in sorted(Reaction)], np.uint8)
IS_POSITIVE = np.isin(sorted(Reaction), list(POSITIVE))
IS_NEGATIVE = np.isin(sorted(Reaction), list(NEGATIVE))
IS_OPINION = IS_POSITIVE | IS_NEGATIVE  # The user did more than pass the item over.

_LIKED_REWARD = 0.8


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

    def judge(self, value: float | None) -> tuple[Reaction, float]:
        """A rating's reaction and reward. One that is off the scale is a ValueError."""
        if value is None or not self.low <= value <= self.high:
            raise ValueError(f"`value` must be a rating on the scale {self}, not {value}")
        reward = self.reward(value)
        liked = reward >= _LIKED_REWARD - 1e-9 if self.like_at is None else value >= self.like_at
        return (Reaction.HIGH_RATING if liked else Reaction.LOW_RATING), reward
