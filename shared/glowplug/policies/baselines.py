"""Policies that show everyone the same thing, or anything at all."""

from glowplug.models import ratings
from glowplug.models.model import Model
from glowplug.policies.base import Policy, Question, Scores


class Random(Policy):
    """Every item is as likely as any other."""

    prunes = False
    personal = False

    def score(self, question: Question) -> Scores:
        return Scores(question.rng().random(len(question.candidates)))


class Popular(Policy):
    """The items with the most reactions, good or bad."""

    personal = False

    def score(self, question: Question) -> Scores:
        return Scores(question.candidates.take(self.model.popularity))


class MostLiked(Policy):
    """The items with the most clicks, likes and high ratings."""

    personal = False

    def score(self, question: Question) -> Scores:
        return Scores(question.candidates.take(self.model.likes))


class Mean(Policy):
    """The items with the best mean rating, shrunk so that a few ratings do not decide."""

    personal = False
    needs = (ratings.fit_means,)

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._means = model.table(ratings.MEANS)[:, 0]

    def score(self, question: Question) -> Scores:
        return Scores(question.candidates.take(self._means))
