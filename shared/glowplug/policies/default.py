"""The policy to use unless an experiment says otherwise."""

import numpy as np

from glowplug.policies.base import Policy, Question, Scores

_VALUES = np.array([0, 0, 1, 0.3, 0.3, 1, 1], np.float32)


class Default(Policy):
    def score(self, question: Question) -> Scores:
        history, candidates = question.history, question.candidates
        tastes, mean = self.model.table("tastes"), self.model.table("mean")[:, 0]
        seen = tastes[history.rows]
        precision = seen.T @ seen + 0.15 * np.eye(seen.shape[1], dtype=np.float32)
        taste = np.linalg.solve(precision, (_VALUES[history.reactions] - mean[history.rows]) @ seen)
        return Scores(candidates.take(mean) + candidates.dot(tastes, taste))
