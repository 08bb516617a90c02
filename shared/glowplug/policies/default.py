"""The policy to use unless an experiment says otherwise."""

import numpy as np
from scipy.linalg.lapack import sposv

from glowplug.arrays import Floats
from glowplug.models import tastes, types
from glowplug.models.interactions import KIND, KINDS
from glowplug.models.model import Model
from glowplug.policies.base import History, Policy, Question, Scores
from glowplug.policies.favourites import favour

_TYPES_SHARE = 0.5


class Default(Policy):
    """Ranks by the posterior mean of the user's taste, given every reaction and every skip."""

    needs = (tastes.fit, types.fit)

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._loadings = model.table(tastes.LOADINGS, 2 * tastes.WIDTH)
        self._liking = model.table(tastes.LIKING, tastes.WIDTH)
        self._doubt = model.table(tastes.DOUBT)[:, 0]
        self._explores = bool(self._doubt.any())
        self._reader = tastes.Reader(*model.constants.get(tastes.READINGS, np.zeros((2, 7, 2))))
        self._identity = np.eye(tastes.RANK, dtype=np.float32)

    def score(self, question: Question) -> Scores:
        history = question.history
        taste = self._posterior(history)
        constants = self.model.constants
        if types.PRIOR in constants:
            cells = history.rows * KINDS + KIND.take(history.reactions)
            odds = (
                constants[types.EVIDENCE].take(cells, axis=0, mode="clip").sum(axis=0)
                + constants[types.PRIOR]
            )
            typical = np.exp(odds - odds.max()).dot(constants[types.TASTES])
            taste += _TYPES_SHARE * (typical / typical[-1] - taste)
        values = question.candidates.dot(self._liking, taste)
        if self._explores:
            values += question.candidates.take(self._doubt) * question.rng().standard_normal(
                len(values), np.float32
            )
        return Scores(favour(self.model, question, values))

    def _posterior(self, history: History) -> Floats:
        evidence = self._loadings.take(history.rows, axis=0).reshape(-1, tastes.WIDTH)
        evidence[:, -1] -= self._reader.read(history.reactions, history.rewards).ravel()
        gram = evidence.T.dot(evidence)
        taste = np.ones(tastes.WIDTH, np.float32)
        taste[:-1] = -sposv(gram[:-1, :-1] + self._identity, gram[-1, :-1])[1]
        return taste
