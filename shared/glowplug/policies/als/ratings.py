"""Matrix factorisation of ratings, around each item's mean.

reward ≈ item's mean + user's bias + user's factors · item's factors. A user with no ratings has
neither bias nor factors, and so gets the means.
"""

import numpy as np

from glowplug.contracts.arrays import Floats, Ints
from glowplug.contracts.reactions import IS_OPINION
from glowplug.policies.algebra import entries, ridge, stacked
from glowplug.policies.base import Policy, Question, Scores
from glowplug.policies.interactions import Interactions
from glowplug.policies.model import Model
from glowplug.policies.parts import Part, Training

MEANS = "ratings.means"  # (items, 1)
FACTORS = "ratings.factors"  # (items, 1 + rank); the first column is 1, for the user's bias

_RANK = 12
WIDTH = 1 + _RANK
_SWEEPS = 6
_PRIOR_RATINGS = 8.0
# Factors are fitted to deviations of variance 1, so that these suit any scale.
_PENALTY = 13.0 * np.eye(_RANK)
_USER_PENALTY = np.diag([4.0, *_PENALTY.diagonal()])


def rated(data: Interactions) -> Interactions:
    """The facts that count as ratings. Where every reaction is positive, skips are the low ones."""
    return data.where(data.reacted) if (data.reacted & ~data.liked).any() else data


def fit_means(training: Training) -> Part:
    """Each item's mean reward, shrunk towards its categories' mean."""
    data = rated(training.data)
    totals, counts = data.per_item(data.rewards)[:, None], data.per_item()[:, None]
    cold = data.category_means(totals / np.maximum(counts, 1))
    means = (totals + _PRIOR_RATINGS * data.features.guess(cold)) / (counts + _PRIOR_RATINGS)
    return Part({MEANS: means}, {MEANS: cold})


def fit(training: Training) -> Part:
    """Alternating least squares on the cells that were rated."""
    data, means = rated(training.data), training.part(fit_means).tables[MEANS]
    deviations = _deviations(data, means)
    by_user = data.matrix(deviations)
    factors = training.rng().normal(0, 0.1, (len(means), WIDTH)).astype(np.float32)
    factors[:, 0] = 1
    for _ in range(_SWEEPS):
        users = stacked((fold_in(factors, *row) for row in entries(by_user)), WIDTH)
        by_item = data.matrix(deviations - users[data.users, 0]).T.tocsr()
        tastes = users[:, 1:].copy()
        solved = (ridge(tastes.take(who, axis=0), y, _PENALTY) for who, y in entries(by_item))
        factors[:, 1:] = stacked(solved, _RANK)
    return Part({FACTORS: factors}, {FACTORS: data.fill_cold(factors)})


def user_vectors(training: Training) -> Floats:
    """(users, 1 + rank); the completed matrix is means + user_vectors · factorsᵀ."""
    data, means = rated(training.data), training.part(fit_means).tables[MEANS]
    factors = training.part(fit).tables[FACTORS]
    by_user = data.matrix(data.rewards - means[data.rows, 0])
    return stacked((fold_in(factors, *row) for row in entries(by_user)), WIDTH)


def fold_in(factors: Floats, rows: Ints, deviations: Floats) -> Floats:
    return ridge(factors.take(rows, axis=0), deviations, _USER_PENALTY)


def _deviations(data: Interactions, means: Floats) -> Floats:
    deviations = data.rewards - means[data.rows, 0]
    spread = np.sqrt(np.square(deviations).sum() / max(len(deviations), 1))
    scaled: Floats = deviations / max(float(spread), 1e-3)
    return scaled


class Factorisation(Policy, name="factorisation"):
    """The item's mean, corrected by the user's factors. A skip is not a rating, so it is unused."""

    needs = (fit_means, fit)

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._means = model.table(MEANS)[:, 0]
        self._factors = model.table(FACTORS, WIDTH)

    def score(self, question: Question) -> Scores:
        history, candidates = question.history, question.candidates
        rated = IS_OPINION[history.reactions]
        rows = history.rows[rated]
        user = fold_in(self._factors, rows, history.rewards[rated] - self._means[rows])
        return Scores(candidates.take(self._means) + candidates.dot(self._factors, user))
