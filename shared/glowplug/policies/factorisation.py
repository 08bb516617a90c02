"""Predicts ratings, for ordering items that the user is sure to look at."""

from glowplug.models import ratings
from glowplug.models.model import Model
from glowplug.policies.base import Policy, Question, Scores
from glowplug.reactions import Reaction


class Factorisation(Policy):
    """The item's mean, corrected by the user's factors. A skip is not a rating, so it is unused."""

    needs = (ratings.fit_means, ratings.fit)

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._means = model.table(ratings.MEANS)[:, 0]
        self._factors = model.table(ratings.FACTORS, ratings.WIDTH)

    def score(self, question: Question) -> Scores:
        history, candidates = question.history, question.candidates
        rated = history.reactions > Reaction.SKIP
        rows = history.rows[rated]
        user = ratings.fold_in(self._factors, rows, history.rewards[rated] - self._means[rows])
        return Scores(candidates.take(self._means) + candidates.dot(self._factors, user))
