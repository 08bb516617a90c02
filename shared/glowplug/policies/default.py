"""The policy to use unless an experiment says otherwise. `docs/policies.md` explains it."""

import numpy as np
from scipy.linalg.blas import sgemm
from scipy.linalg.lapack import sposv

from glowplug.arrays import Floats
from glowplug.models import tastes, types
from glowplug.models.interactions import KIND, KINDS
from glowplug.models.model import Model
from glowplug.models.readings import Reader
from glowplug.policies.base import History, Policy, Question, Scores
from glowplug.policies.favourites import favour
from glowplug.reactions import Reaction

_TYPES_SHARE = 0.5
# Silence says less than a skip: the user may not have looked.
_TRUST = np.sqrt([0.7 if reaction is Reaction.IGNORED else 1 for reaction in Reaction], dtype="f4")

_IDENTITY = np.eye(tastes.WIDTH, dtype=np.float32, order="F")
_LAST_AXIS = _IDENTITY[:, -1]


class Default(Policy):
    """Ranks by the user's expected taste, given every reaction and every skip.

    A taste is a vector whose last entry is 1, so that one product also adds the items' means.
    """

    needs = (tastes.fit, types.fit)

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        trained = tastes.LIKING in model.tables and model.shown.any()
        part = model if trained else tastes.from_content(model.features)
        self._loadings = part.tables[tastes.LOADINGS]
        self._liking = part.tables[tastes.LIKING]
        self._doubt = part.tables[tastes.DOUBT][:, 0]
        self._explores = self._doubt.any()
        self._reader = Reader(*part.constants[tastes.READINGS])
        self._types = types.Types.of(model)

    def score(self, question: Question) -> Scores:
        history = question.history
        taste = self._gaussian_taste(history)
        if self._types is None:
            taste *= 1 / taste.item(-1)
        else:
            typical = self._types.taste(history.rows * KINDS + KIND.take(history.reactions))
            taste *= (1 - _TYPES_SHARE) / taste.item(-1)
            taste += typical * (_TYPES_SHARE / typical.item(-1))
        values = favour(self.model, question, question.candidates.dot(self._liking, taste))
        return self._explore(question, values) if self._explores else Scores(values)

    def _gaussian_taste(self, history: History) -> Floats:
        """A multiple of the posterior mean.

        With E = [loadings, mean − reading], the taste t minimises |E t|² + |t|² with its last
        entry held at 1, which makes it a multiple of the last column of (EᵀE + I)⁻¹.
        """
        reactions = history.reactions
        evidence = self._loadings.take(history.rows, axis=0)
        columns = evidence.reshape(-1, tastes.WIDTH).T
        columns[-1] -= self._reader.read(reactions, history.rewards).ravel()
        if np.count_nonzero(reactions) < len(reactions):
            evidence *= _TRUST.take(reactions)[:, None]
        # BLAS and LAPACK are called directly: numpy's checks would cost more than the arithmetic.
        precision = sgemm(1.0, columns, columns, 1.0, _IDENTITY, trans_b=True)
        taste: Floats = sposv(precision, _LAST_AXIS, lower=True, overwrite_a=True)[1]
        return taste

    def _explore(self, question: Question, values: Floats) -> Scores:
        """Thompson sampling on each item's mean, while the model rests on few users."""
        luck = question.rng().standard_normal(len(values), np.float32)
        drawn = values + luck * question.candidates.take(self._doubt)
        kth_best = np.partition(values[question.eligible], -question.k)[-question.k]
        # An item explores if only its luck lets it in, or if there is nothing else to go by.
        return Scores(drawn, exploring=(values < kth_best) | (drawn > 2 * values))
