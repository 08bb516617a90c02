"""A regression of one user's rewards on the items' categories and years. It needs no training."""

from functools import cached_property

import numpy as np

from glowplug.catalogue.features import Features
from glowplug.contracts.arrays import Floats, Ints
from glowplug.policies.algebra import ridge
from glowplug.policies.base import Policy, Question, Scores
from glowplug.policies.favourites import favour
from glowplug.policies.model import Model

_MOST_CATEGORIES = 61
_PENALTY = 2.0
_BEST_PRIOR = 0.5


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


class Content(Policy, name="content"):
    """Starts from how liked each item is, and corrects that by the user's own regression."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._regression = Regression(model.features)
        self._prior = _BEST_PRIOR * model.likes / model.likes.max(initial=1)

    def score(self, question: Question) -> Scores:
        history, candidates = question.history, question.candidates
        surprises = history.rewards - self._prior.take(history.rows)
        weights = self._regression.weights(history.rows, surprises)
        values = candidates.take(self._prior) + candidates.dot(self._regression.inputs, weights)
        return Scores(favour(self.model, question, values))
