"""Groups of users with like tastes, each with a consensus ranking of the items.

After Felício et al., "A Multi-Armed Bandit Model Selection for Cold-Start User Recommendation"
(UMAP 2017): k-means over the rows of the completed rating matrix.
"""

from typing import ClassVar

import numpy as np

from glowplug.contracts.arrays import Floats
from glowplug.policies.als import ratings
from glowplug.policies.bandits import arms as bandits
from glowplug.policies.base import Policy, Question, Scores
from glowplug.policies.model import Model
from glowplug.policies.parts import Part, Training

STANDINGS = "clusters.standings"  # (items, clusters) in (0, 1]; 1 is a cluster's first choice

_CLUSTERS = 4
_OWN_TASTE = 0.35  # A bandit often pulls the wrong arm, so each leans only a little from the mean.
_FEWEST_MEMBERS = 5  # Any smaller, and a cluster would give its members away.


def fit(training: Training) -> Part:
    means = training.part(ratings.fit_means).tables[ratings.MEANS]
    # A user's bias moves all of their ratings together, which changes no ranking.
    factors = training.part(ratings.fit).tables[ratings.FACTORS][:, 1:]
    users = ratings.user_vectors(training)[:, 1:]
    consensus = means + _OWN_TASTE * factors @ _centres(users, factors, training.seed).T
    ranks = (-consensus).argsort(axis=0, kind="stable").argsort(axis=0)
    standings = (1 / np.log2(2 + ranks)).astype(np.float32)
    cold = training.data.category_means(standings)
    return Part({STANDINGS: standings}, {STANDINGS: cold})


def _centres(users: Floats, factors: Floats, seed: int) -> Floats:
    import faiss  # Slow to import, and serving has no use for it.

    # Distances between these points are those between whole rows of the completed matrix.
    points = users @ np.linalg.qr(factors).R.T
    count = min(_CLUSTERS, len(np.unique(points.round(3), axis=0)) // _FEWEST_MEMBERS)
    if count < 2:
        return np.zeros((1, users.shape[1]), np.float32)
    packed = np.ascontiguousarray(points, np.float32)
    means = faiss.Kmeans(
        points.shape[1],
        count,
        nredo=3,
        init_method=faiss.ClusteringInitMethod_KMEANS_PLUS_PLUS,
        seed=seed % 2**31,
        min_points_per_centroid=1,
        max_points_per_centroid=25_000,
    )
    means.train(packed)
    labels = means.assign(packed)[1]
    large = np.flatnonzero(np.bincount(labels) >= _FEWEST_MEMBERS)
    return np.array([users[labels == label].mean(axis=0) for label in large])


class ClusterBandit(Policy):
    """Looks for the cluster whose consensus this user rewards most."""

    needs = (fit,)
    rule: ClassVar[bandits.Rule]

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._standings = model.table(STANDINGS)

    @property
    def arm_names(self) -> tuple[str, ...]:
        return tuple(f"cluster-{number}" for number in range(self._standings.shape[1]))

    def score(self, question: Question) -> Scores:
        history, standings = question.history, self._standings
        # A retrain renumbers the clusters, so the arms stored with the facts are of no use.
        # Each reaction credits today's cluster that ranks its item highest.
        # Clusters that tie all get it, or one of two that are alike would seem untried for ever.
        met = standings.take(history.rows, axis=0)
        facts, credited = (met == met.max(axis=1, keepdims=True)).nonzero()
        tally = bandits.tally_of(credited, history.rewards[facts], standings.shape[1])
        return bandits.fill_list(
            question,
            type(self).rule,
            tally,
            lambda arm: question.candidates.take(standings[:, arm]),
        )


class EpsilonGreedy(ClusterBandit, name="epsilon-greedy"):
    rule = bandits.epsilon_greedy


class Ucb1(ClusterBandit, name="ucb1"):
    rule = bandits.ucb1


class Thompson(ClusterBandit, name="thompson"):
    rule = bandits.thompson
