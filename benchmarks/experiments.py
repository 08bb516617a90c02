"""Simulates experiments on heavy-tailed revenue that are looked at again and again."""

from collections.abc import Iterator

import numpy as np

from glowplug.contracts.experiments import GoalSums
from glowplug.evaluation.sequential import winner
from glowplug.evaluation.tables import TextTable

BUYING = 0.05
SPREAD = 1.25  # Of the logarithm of an order: one in a hundred is 18 times the median.


def first_winner(
    seed: int, users: int, looks: int, weights: tuple[float, ...] = (1, 1), lift: float = 0.0
) -> tuple[str | None, int]:
    """The first arm to be called the winner, and at how many users. The last arm has the lift.

    The looks are spaced so that each has a fixed share more users than the one before.
    """
    rng, arms = (
        np.random.default_rng(seed),
        dict.fromkeys(map(str, range(len(weights))), GoalSums()),
    )
    seen = 0
    for total in np.unique(np.geomspace(50, users, looks).astype(int)).tolist():
        arrivals = rng.multinomial(total - seen, np.divide(weights, sum(weights)))
        for (name, sums), count in zip(arms.items(), arrivals.tolist(), strict=True):
            buying = BUYING * (1 + lift * (name == str(len(weights) - 1)))
            orders = 40 * rng.lognormal(0, SPREAD, rng.binomial(count, buying))
            arms[name] = sums + GoalSums(count, float(orders.sum()), float(orders @ orders))
        seen = total
        if best := winner(arms):
            return best, total
    return None, users


def error_rates(runs: int = 1000) -> Iterator[TextTable]:
    rows = []
    for weights in ((1, 1), (9, 1), (1, 1, 1)):
        false = sum(first_winner(seed, 10**6, 1000, weights)[0] is not None for seed in range(runs))
        rows.append(
            [
                f"false winners among equal arms, weighted {':'.join(map(str, weights))}",
                f"{false / runs:.1%}",
            ]
        )
    found = [first_winner(seed, 10**7, 1000, lift=0.1) for seed in range(runs)]
    needed = [users if best == "1" else np.inf for best, users in found]
    for share in (0.5, 0.8):
        users = np.quantile(needed, share, method="higher")
        rows.append(
            [
                f"users by which {share:.0%} of runs have found a 10% lift",
                f"{round(users, -3):,.0f}",
            ]
        )
    yield TextTable(f"{runs:,} runs of each, with 1,000 looks", ["", "result"], rows)
