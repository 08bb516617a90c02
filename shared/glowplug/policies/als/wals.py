"""Weighted alternating least squares (Hu, Koren and Volinsky, ICDM 2008).

A liked item's cell is 1 and every other cell is 0. A cell with a fact has weight 1, and one that
was never observed has a small weight.
"""

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dposv

from glowplug.contracts.arrays import Bools, Floats
from glowplug.contracts.reactions import IS_POSITIVE
from glowplug.policies.algebra import entries, stacked
from glowplug.policies.base import Policy, Question, Scores
from glowplug.policies.favourites import favour
from glowplug.policies.model import Model
from glowplug.policies.parts import Part, Training
from glowplug.policies.trained import HEAD

FACTORS = "wals.factors"  # (items, RANK)
ITEM_GRAM = "wals.item_gram"  # (RANK, RANK) what projects a user
USER_GRAM = "wals.user_gram"  # (RANK, RANK) what projects an item

RANK = 24
_SWEEPS = 5
_UNOBSERVED_WEIGHT = 0.25
_PENALTY = 3.0
# A projection is zero until the first like, so the most liked items fill the gap.
_POPULARITY_WEIGHT = 0.02


def gram(factors: Floats) -> Floats:
    """(RANK, RANK) the pull towards zero of the penalty and of all of the unobserved cells."""
    pull: Floats = _UNOBSERVED_WEIGHT * factors.T @ factors + _PENALTY * np.eye(factors.shape[1])
    return pull.astype(np.float32)


def project(others: Floats, liked: Floats | Bools, others_gram: Floats) -> Floats:
    """The vector of a new user or a new item, from a few interactions and with no retraining.

    For a user, `others` is (n, RANK) the factors of the items that they met, with `ITEM_GRAM`.
    For an item, it is the projections of the users who met it, with `USER_GRAM`.
    """
    observed = (1 - _UNOBSERVED_WEIGHT) * others.T.dot(others)
    vector: Floats = dposv(others_gram + observed, liked.dot(others))[1]
    return vector.astype(np.float32)


def fit(training: Training) -> Part:
    data = training.data
    by_user = data.matrix(data.liked)
    by_item = by_user.T.tocsr()
    items: Floats = training.rng().normal(0, 0.1, (data.shape[1], RANK)).astype(np.float32)
    for _ in range(_SWEEPS):
        users = _project_all(by_user, items)
        items = _project_all(by_item, users)
    constants = {ITEM_GRAM: gram(items), USER_GRAM: gram(users)}
    return Part({FACTORS: items}, {FACTORS: data.fill_cold(items)}, constants)


def _project_all(liked: sparse.csr_array, others: Floats) -> Floats:
    pull = gram(others)
    return stacked((project(others.take(at, axis=0), y, pull) for at, y in entries(liked)), RANK)


class Wals(Policy, name="wals"):
    """Projects the user's history into the items' factors on every request."""

    needs = (fit,)

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._factors = model.table(FACTORS, RANK)
        self._gram = model.constants.get(ITEM_GRAM, np.eye(RANK))
        self._per_like = _POPULARITY_WEIGHT / model.likes[:HEAD].max(initial=1)

    def score(self, question: Question) -> Scores:
        history, candidates = question.history, question.candidates
        met = self._factors.take(history.rows, axis=0)
        user = project(met, IS_POSITIVE.take(history.reactions), self._gram)
        values = candidates.dot(self._factors, user) + self._per_like * candidates.take(
            self.model.likes
        )
        return Scores(favour(self.model, question, values))
