"""Judges an experiment so that it may be looked at as often as anyone likes.

The intervals are the asymptotic confidence sequences of Waudby-Smith and others, and the test of
the split is that of Lindon and Malek (2022).
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import asdict

from glowplug.contracts.experiments import (
    ArmResult,
    Estimate,
    Experiment,
    ExperimentResult,
    GoalSums,
    Look,
)
from glowplug.contracts.list_rules import ListRules

ArmSums = Mapping[str, GoalSums]

ALPHA = 0.05
FEWEST_USERS = 30  # In each arm, before any can win.
_TIGHTEST_AT_USERS = 10_000
_SPLIT_ALPHA = 0.001
_SPLIT_CONCENTRATION = 100


def result_of(experiment: Experiment, history: Sequence[tuple[float, ArmSums]]) -> ExperimentResult:
    """The last of `history` is how it stands."""

    def complete(sums: ArmSums) -> ArmSums:
        return {name: sums.get(name, GoalSums()) for name in experiment.arms}

    latest = complete(history[-1][1] if history else {})
    arms = {}
    for name, arm in experiment.arms.items():
        rules = asdict(arm)
        arms[name] = ArmResult(
            **asdict(estimate(latest[name])), weight=rules.pop("weight"), rules=ListRules(**rules)
        )
    best = winner(latest)
    is_skewed = is_split_skewed(
        [one.users for one in arms.values()], [one.weight for one in arms.values()]
    )
    return ExperimentResult(
        name=experiment.name,
        placement=experiment.placement,
        goal=experiment.goal,
        started_at=experiment.started_at,
        stopped_at=experiment.stopped_at,
        arms=arms,
        winner=best,
        verdict=_verdict(experiment, arms, best),
        warning="The split of users does not match the weights, so the result may be biased."
        if is_skewed
        else None,
        history=[
            Look(time, {name: estimate(own) for name, own in complete(sums).items()})
            for time, sums in history
        ],
    )


def estimate(sums: GoalSums) -> Estimate:
    mean, interval = round(sums.total / (sums.users or 1), 9), None
    if sums.users > 1:
        margin = _standard_errors(sums.users, ALPHA) * math.sqrt(_variance(sums) / sums.users)
        interval = max(mean - margin, 0.0), mean + margin
    return Estimate(users=round(sums.users), goal_per_user=mean, interval=interval)


def winner(arms: ArmSums) -> str | None:
    """The arm that leads each of the others by more than chance."""
    if any(sums.users < FEWEST_USERS for sums in arms.values()):
        return None
    best = max(arms, key=lambda name: arms[name].total / arms[name].users)
    alpha = ALPHA / math.comb(len(arms), 2)
    return (
        best
        if all(_leads(arms[best], arms[name], alpha) for name in arms if name != best)
        else None
    )


def is_split_skewed(users: Sequence[int], weights: Sequence[float]) -> bool:
    from scipy import stats  # Slow to import, and a service may never need it.

    if not (total := sum(users)):
        return False
    shares = np.divide(weights, sum(weights))
    otherwise = stats.dirichlet_multinomial.logpmf(users, _SPLIT_CONCENTRATION * shares, total)
    return bool(
        otherwise - stats.multinomial.logpmf(users, total, shares) > -math.log(_SPLIT_ALPHA)
    )


def _leads(one: GoalSums, other: GoalSums, alpha: float) -> bool:
    """A small arm with no big spender yet looks steady, so the pooled variance is a floor."""
    separate = _variance(one) / one.users + _variance(other) / other.users
    pooled = _variance(one + other) * (1 / one.users + 1 / other.users)
    margin = _standard_errors(one.users + other.users, alpha) * math.sqrt(max(separate, pooled))
    return one.total / one.users - other.total / other.users > margin + 1e-9


def _variance(sums: GoalSums) -> float:
    return max(sums.squares - sums.total**2 / sums.users, 0.0) / (sums.users - 1)


def _standard_errors(users: float, alpha: float) -> float:
    """About 3, where a single look would need 1.96."""
    tuning = -2 * math.log(alpha) + math.log(1 - 2 * math.log(alpha))
    mixed = users * tuning / _TIGHTEST_AT_USERS
    return math.sqrt(2 * (mixed + 1) / mixed * math.log(math.sqrt(mixed + 1) / alpha))


def _verdict(experiment: Experiment, arms: Mapping[str, ArmResult], best: str | None) -> str:
    if best is None:
        users = sum(arm.users for arm in arms.values())
        state = "was clearly best" if experiment.stopped_at else "is clearly best yet"
        return f"No arm {state}, after {users:,} users."
    second = max(arms.keys() - {best}, key=lambda name: arms[name].goal_per_user)
    return (
        f"“{best}” wins: its {experiment.goal} per user is {_spelt(arms[best].goal_per_user)}, "
        f"against {_spelt(arms[second].goal_per_user)} for “{second}”."
    )


def _spelt(number: float) -> str:
    return f"{number:,.0f}" if number >= 1000 else f"{number:.4g}"
