"""Collaborative filtering by weighted alternating least squares."""

import numpy as np

from glowplug.models import wals
from glowplug.models.interactions import IS_POSITIVE
from glowplug.models.model import Model
from glowplug.policies.base import Policy, Question, Scores
from glowplug.policies.favourites import favour

# A projection is zero until the first like, so the most liked items fill the gap.
_POPULARITY_WEIGHT = 0.02


class Wals(Policy):
    """Projects the user's history into the items' factors on every request."""

    needs = (wals.fit,)

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._factors = model.table(wals.FACTORS, wals.RANK)
        self._gram = model.constants.get(wals.ITEM_GRAM, np.eye(wals.RANK))
        self._prior = _POPULARITY_WEIGHT * model.likes / model.likes.max(initial=1)

    def score(self, question: Question) -> Scores:
        history, candidates = question.history, question.candidates
        met = self._factors.take(history.rows, axis=0)
        user = wals.project(met, IS_POSITIVE.take(history.reactions), self._gram)
        values = candidates.dot(self._factors, user) + candidates.take(self._prior)
        return Scores(favour(self.model, question, values))
