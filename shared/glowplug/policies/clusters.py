"""Bandits whose arms are the clusters of users (Felício et al., UMAP 2017)."""

from typing import ClassVar

from glowplug.models import clusters
from glowplug.models.model import Model
from glowplug.policies import bandits
from glowplug.policies.base import Policy, Question, Scores


class ClusterBandit(Policy):
    """Looks for the cluster whose consensus this user rewards most."""

    needs = (clusters.fit,)
    rule: ClassVar[bandits.Rule]

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._standings = model.table(clusters.STANDINGS)

    @property
    def arm_names(self) -> tuple[str, ...]:
        return tuple(f"cluster-{number}" for number in range(self._standings.shape[1]))

    def score(self, question: Question) -> Scores:
        history, standings = question.history, self._standings
        # A retrain renumbers the clusters, so the arms stored with the facts are of no use.
        # Each reaction credits today's cluster that ranks its item highest.
        credited = standings.take(history.rows, axis=0).argmax(axis=1)
        tally = bandits.tally_of(credited, history.rewards, standings.shape[1])
        return bandits.fill_slate(
            question,
            type(self).rule,
            tally,
            lambda arm: question.candidates.take(standings[:, arm]),
        )


class EpsilonGreedy(ClusterBandit):
    rule = bandits.epsilon_greedy


class Ucb1(ClusterBandit):
    rule = bandits.ucb1


class Thompson(ClusterBandit):
    rule = bandits.thompson
