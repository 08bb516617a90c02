"""Recommends by what items are, so it works on items that nobody has seen."""

from glowplug.models.content import Regression
from glowplug.models.model import Model
from glowplug.policies.base import Policy, Question, Scores
from glowplug.policies.favourites import favour

_BEST_PRIOR = 0.5


class Content(Policy):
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
