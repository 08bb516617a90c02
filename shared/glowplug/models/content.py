"""A regression of one user's rewards on the items' categories and years. It needs no training."""

from functools import cached_property

import numpy as np

from glowplug.arrays import Floats, Ints
from glowplug.models.algebra import ridge
from glowplug.models.features import Features

_MOST_CATEGORIES = 61
_PENALTY = 2.0


class Regression:
    """An item's inputs are its categories, its year and a constant."""

    def __init__(self, features: Features) -> None:
        self._features = features
        self._width = min(len(features.column_of), _MOST_CATEGORIES)
        self._penalty = _PENALTY * np.eye(self._width + 2)

    @cached_property
    def _axes(self) -> Floats:
        """(categories, width) one axis each, or random directions if there are too many."""
        count = len(self._features.column_of)
        if count == self._width:
            return np.eye(count, dtype=np.float32)
        axes = np.random.default_rng(0).standard_normal((count, self._width), np.float32)
        return axes / np.float32(np.sqrt(self._width))

    @cached_property
    def inputs(self) -> Floats:
        """(items, width + 2)"""
        years = self._features.years
        known = years > 0
        age = np.zeros_like(years)
        if known.any():
            age[known] = (years[known] - years[known].mean()) / (3 * years[known].std() + 1)
        categories = self._features.shares.sqrt() @ self._axes
        return np.column_stack((categories, age.clip(-1, 1), np.ones_like(age)))

    def weights(self, rows: Ints, targets: Floats) -> Floats:
        """(width + 2,) so that `inputs @ weights` predicts the targets."""
        return ridge(self.inputs.take(rows, axis=0), targets, self._penalty)
