"""The evaluator's figures as tables: quality by policy, and who leads the experiment."""

from typing import NamedTuple

from glowplug.contracts.experiments import ExperimentResult
from glowplug.evaluation.intervals import margin
from glowplug_cli.client.scraping import Metrics
from glowplug_cli.terminal import console, print_table, printable
from glowplug_evaluator.first_turns import CUTOFFS


class _Estimate(NamedTuple):
    """A mean, and what its interval needs."""

    users: float
    mean: float
    variance: float  # Of the mean.


def print_quality(metrics: Metrics) -> None:
    minutes = max(metrics.values("window_seconds"), default=0) / 60
    for source, ideal, title in (
        ("live", "top", "Live users: NDCG against top reward on every turn"),
        ("replay", "true", "Replayed users: true NDCG"),
    ):
        rows = []
        for labels in metrics.groups("recent_impressions", "source", "policy"):
            if labels["source"] == source:
                shown = metrics.total("recent_impressions", **labels)
                reward = metrics.mean("recent_reward", "recent_impressions", **labels)
                scores = (
                    metrics.mean("ndcg_summed", "ndcg_users", **labels, ideal=ideal, turns=str(t))
                    for t in CUTOFFS
                )
                rows.append((labels["policy"], f"{shown:,.0f}", reward, *scores))
        if rows:
            console.print(f"\n{title}, last {minutes:g} min")
            print_table(("policy", "shown", "reward", *(f"@{t}" for t in CUTOFFS)), rows)


def print_experiment(metrics: Metrics) -> None:
    estimates = {
        labels["policy"]: _estimate(metrics, labels["policy"])
        for labels in metrics.groups("experiment_users", "policy")
    }
    if not estimates:
        return
    control = max(estimates, key=lambda policy: estimates[policy].users)
    console.print("\nExperiment: reward per assigned user, with 95% intervals")
    print_table(
        ("policy", "users", "reward", f"lead over {control}"),
        [
            (
                policy,
                f"{own.users:,.0f}",
                _with_margin(own),
                "" if policy == control else _with_margin(_lead(own, estimates[control]), "+"),
            )
            for policy, own in estimates.items()
        ],
    )


def _estimate(metrics: Metrics, policy: str) -> _Estimate:
    users, reward, squared = (
        metrics.total(f"experiment_{name}", policy=policy)
        for name in ("users", "reward", "reward_squared")
    )
    spread = max(squared - reward**2 / users, 0) / max(users - 1, 1)
    return _Estimate(users, reward / users, spread / users)


def _lead(own: _Estimate, other: _Estimate) -> _Estimate:
    """The smaller group sets the degrees of freedom, which errs on the wide side."""
    users = min(own.users, other.users)
    return _Estimate(users, own.mean - other.mean, own.variance + other.variance)


def _with_margin(estimate: _Estimate, sign: str = "") -> str:
    if estimate.users < 2:
        return f"{estimate.mean:{sign}.2f} ± ?"
    return f"{estimate.mean:{sign}.2f} ± {margin(estimate.users, estimate.variance):.2f}"


def print_result(result: ExperimentResult) -> None:
    state = "stopped" if result.stopped_at else "running"
    console.print(printable(f"{result.name}, on {result.placement}, {state}"))
    print_table(
        ("arm", "weight", "users", f"{printable(result.goal)} per user", "95% interval"),
        [
            (
                name,
                f"{arm.weight:g}",
                f"{arm.users:,}",
                f"{arm.goal_per_user:,.3f}",
                " to ".join(f"{end:,.3f}" for end in arm.interval or ()),
            )
            for name, arm in result.arms.items()
        ],
    )
    console.print(printable(" ".join(filter(None, [result.verdict, result.warning]))), "\n")
