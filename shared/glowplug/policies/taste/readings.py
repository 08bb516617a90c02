"""A fact as two numbers: how much the item was liked, and whether it drew any reaction at all."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from glowplug.config.compiled import compiled
from glowplug.contracts.arrays import Floats, Ints
from glowplug.contracts.reactions import IS_POSITIVE, NEGATIVE, Reaction
from glowplug.policies.interactions import KIND

GRADING = 0.27  # How far one standard deviation of rating moves the first reading.
_TYPICAL_READINGS = {Reaction.LOW_RATING: 0.15, Reaction.HIGH_RATING: 1.0}


@dataclass(frozen=True)
class Reader:
    """A reading is its reaction's offset plus its slope times the reward. Both are (reactions, 2).

    Ratings are graded by their spread in the training data, so no scale is special.
    """

    offsets: Floats
    slopes: Floats

    @classmethod
    def fitted(cls, reactions: Ints, rewards: Floats) -> Self:
        offsets = np.column_stack((IS_POSITIVE, KIND > 0)).astype(np.float32)
        slopes = np.zeros_like(offsets)
        ratings = {grade: rewards[reactions == grade] for grade in _TYPICAL_READINGS}
        if all(map(len, ratings.values())):
            slope = GRADING / max(float(np.concatenate([*ratings.values()]).std()), 0.1)
            for grade, typical in _TYPICAL_READINGS.items():
                slopes[grade, 0] = slope
                offsets[grade, 0] = typical - slope * ratings[grade].mean()
        # Training cannot say what a reaction that it never saw goes with, so that is a plain no.
        for negative in NEGATIVE:
            if not (reactions == negative).any():
                offsets[negative] = 0
        return cls(offsets, slopes)

    def read(self, reactions: Ints, rewards: Floats) -> Floats:
        """(n,), (n,) -> (n, 2)"""
        return _read(self.offsets, self.slopes, reactions, rewards)


@compiled
def _read(offsets: Floats, slopes: Floats, reactions: Ints, rewards: Floats) -> Floats:
    readings = np.empty((len(reactions), 2), np.float32)
    for fact, reaction in enumerate(reactions):
        for channel in range(2):
            reading = offsets[reaction, channel] + slopes[reaction, channel] * rewards[fact]
            readings[fact, channel] = max(reading, 0)
    return readings
