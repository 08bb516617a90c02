"""Policies that score with the embedding network."""

from typing import ClassVar

import numpy as np
from scipy.special import expit

from glowplug.policies.bandits.meta import ARMS, Meta
from glowplug.policies.base import NO_ARM, Policy, Question, Scores
from glowplug.policies.favourites import favour
from glowplug.policies.model import Model
from glowplug.policies.network import layers, training
from glowplug.policies.parts import Fit

_PROPOSALS = 3  # From each policy, beyond the size of the list.


class Network(Policy, name="network"):
    """The network alone: each item's score is the chance that the user likes it."""

    needs: ClassVar[tuple[Fit, ...]] = (training.fit,)

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._network = layers.Network.of(model)

    def score(self, question: Question) -> Scores:
        user = self._network.fold_in(question.history.rows, question.history.reactions)
        chances = expit(question.candidates.dot(self._network.outputs, user))
        return Scores(favour(self.model, question, chances))


class Embedding(Network, name="embedding"):
    """Several policies each propose their best items, and the network picks among them."""

    needs = (*Network.needs, *Meta.needs)

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._proposers = [proposer(model) for proposer in ARMS.values()]

    @property
    def arm_names(self) -> tuple[str, ...]:
        return tuple(ARMS)

    def score(self, question: Question) -> Scores:
        values = super().score(question).values
        count = min(question.k + _PROPOSALS, len(values))
        arms = np.full(len(values), NO_ARM, np.uint8)
        # In reverse, so that an item proposed twice is credited to the earlier policy.
        for arm, proposer in reversed(list(enumerate(self._proposers))):
            offered = np.where(question.eligible, proposer.score(question).values, -np.inf)
            arms[np.argpartition(offered, -count)[-count:]] = arm
        return Scores(np.where(arms == NO_ARM, values - 2, values), arms)
