"""The measures that the offline evaluation, the live evaluator and the model gate share."""

from collections.abc import Sequence

import numpy as np

from glowplug.contracts.arrays import Floats

Numbers = Sequence[float] | Floats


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
