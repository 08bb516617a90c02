"""The measures that the offline evaluation, the live evaluator and the model gate share."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from glowplug.contracts.arrays import Floats

Numbers = Sequence[float] | Floats

_NORMAL_QUANTILE = 1.959963984540054
_FIRST_T_QUANTILES = (12.7062, 4.3027, 3.1824, 2.7764, 2.5706)


class Interval(NamedTuple):
    """A mean with its 95% confidence interval."""

    mean: float
    low: float
    high: float


def discounts(turns: int) -> Floats:
    """(turns,) the weight of each turn: 1 for the first, and 1 / log₂ t from the second on."""
    return 1 / np.log2(np.maximum(np.arange(1, turns + 1), 2))


def dcg(rewards: Numbers, turns: int) -> float:
    """r₁ + Σ r_t / log₂ t over the first `turns` rewards. Turns that were not played add 0."""
    played = rewards[:turns]
    return float(discounts(len(played)) @ played)


def ndcg(rewards: Numbers, possible_rewards: Numbers, turns: int) -> float:
    """DCG over the DCG of the user's own best rewards, served or not; 0 if they have none."""
    ideal = dcg(np.sort(possible_rewards)[::-1], turns)
    return dcg(rewards, turns) / ideal if ideal else 0.0


def ndcg_curves(rewards: Floats, best_rewards: Floats) -> Floats:
    """(users, turns), (users, turns) best first -> each user's `ndcg` after every turn."""
    weights = discounts(rewards.shape[1])
    gained, ideal = (rewards * weights).cumsum(axis=1), (best_rewards * weights).cumsum(axis=1)
    curves: Floats = np.divide(gained, ideal, out=np.zeros_like(gained), where=ideal > 0)
    return curves


def paired_interval(values: Numbers, baseline: Numbers) -> Interval:
    """Student's interval for the mean of `values - baseline`, which are the same users' scores.

    With fewer than two users nothing can be told, and the bounds are infinite.
    """
    differences = np.subtract(values, baseline, dtype=float)
    users = len(differences)
    mean = float(differences.mean()) if users else 0.0
    if users < 2:
        return Interval(mean, -math.inf, math.inf)
    margin = t_quantile(users - 1) * float(differences.std(ddof=1)) / math.sqrt(users)
    return Interval(mean, mean - margin, mean + margin)


def t_quantile(degrees: int) -> float:
    """The 97.5% point of Student's t, to within 0.1%, by Fisher's expansion about the normal."""
    if degrees <= len(_FIRST_T_QUANTILES):
        return _FIRST_T_QUANTILES[degrees - 1]
    z = _NORMAL_QUANTILE
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    )
    return z + sum(term / math.pow(degrees, power) for power, term in enumerate(terms, start=1))
