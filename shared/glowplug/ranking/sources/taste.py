"""The taste source: the posterior of `glowplug.policies.taste`, as candidates and as a feature."""

from typing import NamedTuple

from glowplug.contracts.arrays import Bools, Floats, Ints
from glowplug.policies.trained import HEAD
from glowplug.ranking.top import top

_ITEMS = 40


class TasteSource(NamedTuple):
    liking: Floats  # (rows, d)
    taste: Floats  # (d,)

    def best(self, eligible: Bools) -> Ints:
        return top(self.liking[:HEAD] @ self.taste, eligible[:HEAD], _ITEMS)

    def scores(self, rows: Ints) -> Floats:
        """Roughly the chance that the user likes each."""
        chances: Floats = (self.liking[rows] @ self.taste).clip(0, 1)
        return chances
