"""implicit, MABWiser and Vowpal Wabbit, each set up for the replay that Glowplug is given.

A peer is built from the training data, and `peer.visit()` is one new user's
`glowplug.evaluation.replay.Visit`. `CHOICES` holds the settings that `quality.py` tries on
validation users. As with Glowplug, nothing that one test user does reaches another.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from mabwiser.mab import MAB, LearningPolicy
from scipy import sparse
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits
from vowpalwabbit import Workspace

from glowplug.config.event_types import EVENT_TYPES
from glowplug.contracts.arrays import Floats, Ints
from glowplug.contracts.reactions import NEGATIVE, POSITIVE
from glowplug.datasets.dataset import Dataset
from glowplug.datasets.facts import imported_facts
from glowplug.evaluation.simulated import Response

threadpool_limits(1)

SKIPPED, DISLIKED, LIKED = range(3)


class Peer(ABC):
    """Items are numbered from the most liked down."""

    CHOICES: ClassVar[dict[str, tuple[float, ...]]]  # The first of each is the default.

    def __init__(self, training: Dataset, **settings: float) -> None:
        self.settings = {name: values[0] for name, values in self.CHOICES.items()} | settings
        self.scale = training.scale
        facts = imported_facts(training)
        facts = facts.filter(facts["reaction"].is_in([*POSITIVE, *NEGATIVE]))
        liked = facts["reaction"].is_in(list(POSITIVE))
        likes = dict(facts["item_id"].filter(liked).value_counts().rows())
        self.item_ids = sorted((i.item_id for i in training.items), key=lambda i: -likes.get(i, 0))
        self.column_of = {item_id: column for column, item_id in enumerate(self.item_ids)}
        users = facts["user_id"].rank("dense").to_numpy() - 1
        columns = facts["item_id"].replace_strict(self.column_of).to_numpy()
        shape = (users.max() + 1, len(self.item_ids))
        outcomes = np.where(liked.to_numpy(), LIKED, DISLIKED)
        self.fit(sparse.csr_matrix((outcomes, (users, columns)), shape))

    @abstractmethod
    def fit(self, outcomes: sparse.csr_matrix) -> None:
        """(users, items) of `DISLIKED` and `LIKED`."""

    @abstractmethod
    def top(self, columns: Ints, outcomes: Ints, k: int) -> Ints:
        """The best `k` items outside this user's history."""

    def visit(self) -> PeerVisit:
        return PeerVisit(self)


class PeerVisit:
    """Keeps one user's history. A shown item counts as skipped until it gets a reaction."""

    def __init__(self, peer: Peer) -> None:
        self.peer = peer
        self.history: dict[int, int] = {}

    def recommend(self, k: int, candidates: list[str] | None = None) -> list[str]:
        if candidates is not None:
            raise ValueError("the peers play the catalogue protocol only")
        columns = np.fromiter(self.history, np.int32)
        best = self.peer.top(columns, np.fromiter(self.history.values(), np.intp), k).tolist()
        self.history.update(dict.fromkeys(best, SKIPPED))
        return [self.peer.item_ids[column] for column in best]

    def learn(self, item_id: str, response: Response) -> None:
        reaction, _ = EVENT_TYPES[response.type].judge(response.value, self.peer.scale)
        outcome = LIKED if reaction in POSITIVE else DISLIKED if reaction in NEGATIVE else SKIPPED
        self.history[self.peer.column_of[item_id]] = outcome


class Implicit(Peer):
    """ALS, with the user solved afresh at every turn and skips as confident zeros.

    Until the first like ALS has nothing to go on, so the most liked items are shown.
    """

    CHOICES: ClassVar = {
        "factors": (32, 8, 16, 64),
        "regularization": (10, 1, 30),
        "like": (2, 1, 4),
        "dislike": (0.5, -1, 1),
        "fold_like": (10, 1, 3, 30),
        "fold_skip": (-100, -10, -30, -300, -1000),
        "fold_dislike": (-10, -100, -1, 3),
    }

    def fit(self, outcomes: sparse.csr_matrix) -> None:
        chosen = self.settings
        confidences = outcomes.astype(np.float32)
        confidences.data[:] = np.where(outcomes.data == LIKED, chosen["like"], chosen["dislike"])
        self.model = AlternatingLeastSquares(
            int(chosen["factors"]), chosen["regularization"], num_threads=1, random_state=0
        )
        self.model.fit(confidences, show_progress=False)
        folded = [chosen[f"fold_{name}"] for name in ("skip", "dislike", "like")]
        self.confidences = np.array(folded, np.float32)

    def top(self, columns: Ints, outcomes: Ints, k: int) -> Ints:
        if LIKED not in outcomes:
            return np.setdiff1d(np.arange(min(len(columns) + k, len(self.item_ids))), columns)[:k]
        history = (self.confidences[outcomes], columns, np.array([0, len(columns)], np.int32))
        user = sparse.csr_matrix(history, shape=(1, len(self.item_ids)))
        return self.model.recommend(0, user, N=k, recalculate_user=True)[0]


class ContextualBandit(Peer):
    """The most liked items are the arms, and the context is the user's place among their factors.

    Neither library makes user features, so they get a ridge fold-in of the history, skips
    included, and a warm start from short histories drawn from the training users.
    """

    _WORTH = np.array([0.0, 0.3, 1.0])
    _LONGEST_HISTORY = 30

    def fit(self, outcomes: sparse.csr_matrix) -> None:
        self.arms = min(int(self.settings["arms"]), outcomes.shape[1])
        self.outcomes = outcomes[:, : self.arms].toarray()
        worth = self._WORTH[self.outcomes]
        self.means = worth.mean(axis=0)
        rank = int(self.settings["factors"])
        _, spread, factors = randomized_svd(worth - self.means, rank, random_state=0)
        self.factors = factors.T * spread / np.sqrt(len(worth))
        self.ridge = self.settings["ridge"] * np.eye(len(spread))
        self.warm_start()

    @abstractmethod
    def warm_start(self) -> None: ...

    @abstractmethod
    def scores(self, context: Floats) -> Floats:
        """(arms,)"""

    def context(self, columns: Ints, outcomes: Ints) -> Floats:
        known = columns < self.arms
        factors = self.factors[columns[known]]
        surprises = self._WORTH[outcomes[known]] - self.means[columns[known]]
        return np.linalg.solve(factors.T @ factors + self.ridge, factors.T @ surprises)

    def lessons(self, count: int) -> Iterator[tuple[Floats, Ints, Floats]]:
        """A context, the arms that it has not seen, and their rewards."""
        rng = np.random.default_rng(0)
        for user in self.outcomes[rng.integers(len(self.outcomes), size=count)]:
            order = (rng.exponential(size=self.arms) / (self.means**2 + 1e-9)).argsort()
            seen, unseen = np.split(order, [rng.integers(self._LONGEST_HISTORY)])
            yield self.context(seen, user[seen]), unseen, (user[unseen] == LIKED) * 1.0

    def top(self, columns: Ints, outcomes: Ints, k: int) -> Ints:
        scores = self.scores(self.context(columns, outcomes))
        scores[columns[columns < self.arms]] = -np.inf
        best = (-scores).argsort(kind="stable")[:k]
        return best[np.isfinite(scores[best])]


class MabWiser(ContextualBandit):
    """LinUCB, with one regression for each arm."""

    CHOICES: ClassVar = {
        "arms": (200, 100),
        "factors": (16, 32),
        "ridge": (0.15, 0.5),
        "l2_lambda": (30, 300),
        "alpha": (0.1, 1),
    }

    def warm_start(self) -> None:
        contexts, arms, rewards = zip(*self.lessons(5_000), strict=True)
        with_intercept = np.column_stack((contexts, np.full(len(contexts), 10)))
        policy = LearningPolicy.LinUCB(self.settings["alpha"], self.settings["l2_lambda"])
        self.bandit = MAB(list(range(self.arms)), policy)
        repeated = with_intercept.repeat(list(map(len, arms)), axis=0)
        self.bandit.fit(np.concatenate(arms), np.concatenate(rewards), repeated)

    def scores(self, context: Floats) -> Floats:
        expectations = self.bandit.predict_expectations(np.append(context, 10)[None])
        return np.fromiter(expectations.values(), float)


class VowpalWabbit(ContextualBandit):
    """`cb_explore_adf`, with the context crossed with each arm's factors, ranked by probability."""

    CHOICES: ClassVar = {
        "arms": (200, 400),
        "factors": (16, 32),
        "ridge": (0.15, 0.5),
        "learning_rate": (0.05, 0.015, 0.15),
    }
    _ARMS_PER_LESSON = 20

    def warm_start(self) -> None:
        rate = self.settings["learning_rate"]
        self.workspace = Workspace(f"--cb_explore_adf --softmax -q uf -l {rate} --quiet")
        actions = [
            f"|a {arm} |m mean:{mean:.4f} |f {_features(factors)}"
            for arm, (mean, factors) in enumerate(zip(self.means, self.factors, strict=True))
        ]
        rng = np.random.default_rng(0)
        for context, arms, rewards in self.lessons(4_000):
            shared = f"shared |u {_features(context)}"
            for at in rng.integers(len(arms), size=self._ARMS_PER_LESSON):
                self.workspace.learn([shared, f"0:{-rewards[at]}:1 {actions[arms[at]]}"])
        # Parsed once: parsing the arms again would be most of a decision's cost.
        self.actions = [self.workspace.example(action) for action in actions]

    def scores(self, context: Floats) -> Floats:
        shared = self.workspace.example(f"shared |u {_features(context)}")
        return np.array(self.workspace.predict([shared, *self.actions]))


def _features(values: Floats) -> str:
    return " ".join(f"{index}:{value:.4f}" for index, value in enumerate(values))


PEERS: dict[str, type[Peer]] = {
    "implicit": Implicit,
    "MABWiser": MabWiser,
    "Vowpal Wabbit": VowpalWabbit,
}
