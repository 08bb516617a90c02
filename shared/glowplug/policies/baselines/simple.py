"""Policies that show everyone the same thing, or anything at all."""

from glowplug.policies.als import ratings
from glowplug.policies.base import Policy, Question, Scores
from glowplug.policies.model import Model


class Random(Policy, name="random"):
    """Every item is as likely as any other."""

    prunes = False
    personal = False

    def score(self, question: Question) -> Scores:
        return Scores(question.rng().random(len(question.candidates)))


class Popular(Policy, name="popular"):
    """The items with the most reactions, good or bad."""

    personal = False

    def score(self, question: Question) -> Scores:
        return Scores(question.candidates.take(self.model.popularity))


class MostLiked(Policy, name="most-liked"):
    """The items with the most clicks, likes and high ratings."""

    personal = False

    def score(self, question: Question) -> Scores:
        return Scores(question.candidates.take(self.model.likes))


class Mean(Policy, name="mean"):
    """The items with the best mean rating, shrunk so that a few ratings do not decide."""

    personal = False
    needs = (ratings.fit_means,)

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._means = model.table(ratings.MEANS)[:, 0]

    def score(self, question: Question) -> Scores:
        return Scores(question.candidates.take(self._means))
