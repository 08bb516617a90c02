"""Scores what each policy showed to the test users."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from glowplug.contracts.arrays import Floats, Ints
from glowplug.contracts.items import Item
from glowplug.evaluation.intervals import Interval, as_json, paired_interval
from glowplug.evaluation.metrics import ndcg_curves
from glowplug.evaluation.simulated import SimulatedUser

CHECKPOINTS = (5, 10, 15, 20, 40, 50, 100)

# By policy and then by user id, the items shown in order.
Shown = Mapping[str, Mapping[str, Sequence[str]]]


@dataclass(frozen=True)
class Results:
    """Every policy's scores on the same users."""

    checkpoints: list[int]
    # By policy and metric, (users, turns): each user's score after each turn.
    per_user: dict[str, dict[str, Floats]]
    # By policy, metric and checkpoint. Diversity is None where items have no categories.
    means: dict[str, dict[str, dict[int, float | None]]]

    @property
    def baseline(self) -> str:
        """The policy that the others are compared with: `popular`, or else the first."""
        return "popular" if "popular" in self.means else next(iter(self.means))

    @property
    def users(self) -> int:
        return len(self.per_user[self.baseline]["hits"])

    def gain(self, policy: str, metric: str, turn: int, over: str | None = None) -> Interval:
        """The policy's lead over another, by default the baseline, user by user."""
        own, other = (self.per_user[name][metric] for name in (policy, over or self.baseline))
        return paired_interval(own[:, turn - 1], other[:, turn - 1])

    def to_json(self) -> dict[str, Any]:
        policies: dict[str, dict[str, Any]] = {name: {**row} for name, row in self.means.items()}
        for name in policies.keys() - {self.baseline}:
            policies[name]["gain"] = {
                metric: {turn: as_json(self.gain(name, metric, turn)) for turn in self.checkpoints}
                for metric in self.per_user[name]
            }
        return {"test_users": self.users, "baseline": self.baseline, "policies": policies}


def score(
    shown: Shown, users: Sequence[SimulatedUser], items: Sequence[Item], turns: int
) -> Results:
    """Scores the first `turns` items that each policy showed to each of these users.

    Precision is hits / T, and recall is hits over all that the user liked (0 if nothing).
    Coverage is the share of `items` shown to anyone. Diversity is the mean cosine distance
    between the categories of two items shown to one user.
    """
    checkpoints = sorted({turns, *(turn for turn in CHECKPOINTS if turn <= turns)})
    best_rewards = _padded([user.best_rewards for user in users], turns)
    possible_hits = np.array([[max(len(user.hits), 1)] for user in users])
    row_of = {item.item_id: row for row, item in enumerate(items, start=1)}
    categories = _category_vectors(items)

    results = Results(checkpoints, {}, {})
    for policy, by_user in shown.items():
        lists = [(user, by_user[user.user_id]) for user in users]
        hits = _padded([[i in user.hits for i in ids] for user, ids in lists], turns).cumsum(axis=1)
        rewards = _padded([[user.rewards.get(i, 0) for i in ids] for user, ids in lists], turns)
        rows = _padded([[row_of.get(i, 0) for i in ids] for _, ids in lists], turns).astype(int)
        results.per_user[policy] = per_user = {
            "hits": hits,
            "ndcg": ndcg_curves(rewards, best_rewards),
            "precision": hits / np.arange(1, turns + 1),
            "recall": hits / possible_hits,
        }
        results.means[policy] = {
            **{
                metric: {turn: float(curves[:, turn - 1].mean()) for turn in checkpoints}
                for metric, curves in per_user.items()
            },
            "coverage": {turn: _distinct(rows[:, :turn]) / len(items) for turn in checkpoints},
            "diversity": {turn: _diversity(rows[:, :turn], categories) for turn in checkpoints},
        }
    return results


def _padded(lists: Sequence[Sequence[float]], turns: int) -> Floats:
    matrix = np.zeros((len(lists), turns))
    for row, values in zip(matrix, lists, strict=True):
        row[: len(values)] = values[:turns]
    return matrix


def _distinct(rows: Ints) -> int:
    return len(np.unique(rows[rows > 0]))


def _category_vectors(items: Sequence[Item]) -> sparse.csr_array:
    """(1 + items, categories) unit rows. Row 0 stands for no item, and is empty."""
    column_of: dict[str, int] = {}
    cells = [
        (len(names) ** -0.5, row, column_of.setdefault(name, len(column_of)))
        for row, names in enumerate((set(item.categories) for item in items), start=1)
        for name in sorted(names)
    ]
    values, rows, columns = np.reshape(cells, (-1, 3)).T
    shape = (len(items) + 1, len(column_of))
    return sparse.csr_array((values, (rows.astype(int), columns.astype(int))), shape=shape)


def _diversity(rows: Ints, categories: sparse.csr_array) -> float | None:
    """For n unit vectors, the cosines of all ordered pairs add up to ‖Σv‖² − n."""
    users, turns = rows.shape
    starts = np.arange(users + 1) * turns
    lists = sparse.csr_array(
        (np.ones(rows.size), rows.ravel(), starts), (users, categories.shape[0])
    )
    counts = (np.diff(categories.indptr) > 0)[rows].sum(axis=1)
    cosines = (lists @ categories).power(2).sum(axis=1) - counts
    pairs = counts * (counts - 1)
    if not pairs.any():
        return None
    return max(float(np.mean(1 - cosines[pairs > 0] / pairs[pairs > 0])), 0.0)
