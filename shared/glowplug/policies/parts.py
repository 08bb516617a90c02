"""A model is made of parts, each fitted by one function, and only if a policy needs it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from glowplug.contracts.arrays import Floats
from glowplug.policies.interactions import Interactions


@dataclass(frozen=True)
class Part:
    """Arrays for the fields of `Model` with the same names. Every table has a `cold` entry."""

    tables: dict[str, Floats] = field(default_factory=dict)
    cold: dict[str, Floats] = field(default_factory=dict)
    constants: dict[str, Floats] = field(default_factory=dict)
    # Rows of single users, for other parts to build on. They never reach a model.
    private: dict[str, Floats] = field(default_factory=dict)


@dataclass(frozen=True)
class Training:
    """One run of training. Parts that build on each other ask for them here."""

    data: Interactions
    seed: int
    parts: dict[Fit, Part] = field(default_factory=dict)

    def part(self, fit: Fit) -> Part:
        if fit not in self.parts:
            self.parts[fit] = fit(self)
        return self.parts[fit]

    def rng(self) -> np.random.Generator:
        """A fresh generator, so that no part depends on which others were fitted."""
        return np.random.default_rng(self.seed)


Fit = Callable[[Training], Part]
