"""A regression of one user's rewards on the items' categories and years. It needs no training."""

from collections.abc import Sequence

import numpy as np

from glowplug.catalogue.features import Features
from glowplug.contracts.arrays import Floats, Ints
from glowplug.policies.algebra import ridge
from glowplug.policies.base import Policy, Question, Scores
from glowplug.policies.favourites import favour
from glowplug.policies.model import Model
from glowplug.policies.trained import HEAD

_MOST_CATEGORIES = 61
_PENALTY = 2.0
_BEST_PRIOR = 0.5


def inputs_of(features: Features, categories: Sequence[str], usual_years: Floats) -> Floats:
    """(items, d) each item's categories, its age among the `usual_years`, and a constant."""
    years, usual = features.years, usual_years[usual_years > 0]
    age = np.zeros_like(years)
    if len(usual):
        age[years > 0] = (years[years > 0] - usual.mean()) / (3 * usual.std() + 1)
    if 0 < len(categories) <= _MOST_CATEGORIES:
        axes = np.equal.outer(np.array([*features.column_of], object), np.array(categories, object))
        described = features.shares.sqrt() @ axes.astype(np.float32)
    else:  # Too many for an axis each, or none is known yet.
        described = features.sketch(_MOST_CATEGORIES)
    return np.column_stack((described, age.clip(-1, 1), np.ones_like(age)))


def weights_for(inputs: Floats, rows: Ints, targets: Floats) -> Floats:
    """(d,) so that `inputs @ weights` predicts the targets at these rows."""
    return ridge(inputs.take(rows, axis=0), targets, _PENALTY * np.eye(inputs.shape[1]))


class Content(Policy, name="content"):
    """Starts from how liked each item is, and corrects that by the user's own regression."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        known = model.trained.categories, model.features.years[:HEAD].copy()
        tables = model.derived("content", lambda features: {"inputs": inputs_of(features, *known)})
        self._inputs = tables["inputs"]
        self._per_like = _BEST_PRIOR / model.likes[:HEAD].max(initial=1)

    def score(self, question: Question) -> Scores:
        history, candidates, likes = question.history, question.candidates, self.model.likes
        surprises = history.rewards - self._per_like * likes.take(history.rows)
        weights = weights_for(self._inputs, history.rows, surprises)
        values = self._per_like * candidates.take(likes) + candidates.dot(self._inputs, weights)
        return Scores(favour(self.model, question, values))
