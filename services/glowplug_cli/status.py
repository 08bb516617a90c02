"""`glowplug status`: health, lag, the model and quality, for those who run no Grafana."""

import math
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from glowplug.errors import GlowplugError
from glowplug_cli.run import ServiceName

if TYPE_CHECKING:
    from prometheus_client.samples import Sample

    from glowplug.settings import Settings

_TIMEOUT_SECONDS = 3


class _Replica(NamedTuple):
    service: str
    url: str
    state: str
    samples: list["Sample"]


class _Estimate(NamedTuple):
    """A mean, and what its interval needs."""

    users: float
    mean: float
    variance: float  # Of the mean.


def status(
    port: Annotated[
        int | None,
        typer.Option(min=1, max=65532, show_default="8000", help="The port given to `up`."),
    ] = None,
    at: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SERVICE=URL",
            help="Where a service is, if not where `up` puts it. Repeat it for each replica.",
        ),
    ] = None,
) -> None:
    """Show health, lag, the model and quality per policy. Fails if anything is down."""
    from glowplug.settings import Settings
    from glowplug_cli.terminal import console, print_table

    settings = Settings()
    replicas = [_visit(*address) for address in _addresses(settings, port, at or [])]
    down = [f"{one.service} is {one.state}" for one in replicas if one.state != "ready"]
    print_table(("service", "address", "state"), [one[:3] for one in replicas])
    metrics = _Metrics([sample for one in replicas for sample in one.samples])
    try:
        lines = _lag_and_model(settings)
    except GlowplugError as error:
        lines = []
        down.append(str(error))
    for line in ["", *lines, *_traffic(metrics)]:
        console.print(line, soft_wrap=True)
    _print_quality(metrics)
    _print_experiment(metrics)
    if down:
        raise GlowplugError("; ".join(down))


def _addresses(settings: "Settings", port: int | None, given: list[str]) -> list[tuple[str, str]]:
    from glowplug.settings import DEFAULT_PORTS
    from glowplug_cli.local.service import LocalService

    urls: dict[str, list[str]] = {name.value: [] for name in ServiceName}
    for pair in given:
        name, _, url = pair.partition("=")
        if name not in urls or not url.startswith(("http://", "https://")):
            raise GlowplugError(f"--at takes one of {', '.join(urls)}, then =http://HOST:PORT")
        urls[name].append(url.rstrip("/"))
    first = port or settings.port or DEFAULT_PORTS[ServiceName.REQUEST]
    for offset, name in enumerate(urls):
        local = LocalService(name, settings.model_copy(update={"port": first + offset}), Path())
        urls[name] = urls[name] or [local.url]
    return [(name, url) for name in urls for url in urls[name]]


def _visit(service: str, url: str) -> _Replica:
    import httpx
    from prometheus_client.parser import text_string_to_metric_families

    try:
        with httpx.Client(base_url=url, timeout=_TIMEOUT_SECONDS, trust_env=False) as client:
            is_ready = client.get("/readyz").is_success
            page = client.get("/metrics").raise_for_status().text
        samples = [s for family in text_string_to_metric_families(page) for s in family.samples]
    except (httpx.HTTPError, httpx.InvalidURL, ValueError):
        return _Replica(service, url, "down", [])
    return _Replica(service, url, "ready" if is_ready else "not ready", samples)


class _Metrics:
    def __init__(self, samples: list["Sample"]) -> None:
        self._samples: dict[str, list[Sample]] = defaultdict(list)
        for sample in samples:
            self._samples[sample.name.removeprefix("glowplug_")].append(sample)

    def values(self, name: str, **labels: str) -> list[float]:
        return [s.value for s in self._samples[name] if labels.items() <= s.labels.items()]

    def total(self, name: str, **labels: str) -> float:
        return sum(self.values(name, **labels))

    def groups(self, name: str, *labels: str) -> list[dict[str, str]]:
        found = {tuple(sample.labels[label] for label in labels) for sample in self._samples[name]}
        return [dict(zip(labels, values, strict=True)) for values in sorted(found)]

    def mean(self, summed: str, count: str, **labels: str) -> str:
        number = self.total(count, **labels)
        return f"{self.total(summed, **labels) / number:.3f}" if number else "-"


def _lag_and_model(settings: "Settings") -> list[str]:
    """These come from Kafka, so they are known even while a service is down."""
    from glowplug.streaming.control import read_registry
    from glowplug.streaming.progress import lag
    from glowplug.streaming.topics import open_topics

    topics = open_topics(settings)
    events = lag(settings, topics.worker_group, topics.events)
    outcomes = lag(settings, topics.evaluator_group, topics.outcomes)
    registry = read_registry(settings, topics)
    model = "none has been trained yet"
    if info := registry.info(registry.serving):
        model = (
            f"version {info.version}, trained {_clock(info.trained_at)} "
            f"on {info.users:,} users and {info.items:,} items"
            f"{', held by a rollback' if registry.pinned else ''}"
        )
    return [
        f"Lag      {events:,} events for the worker, {outcomes:,} outcomes for the evaluator",
        f"Model    {model}",
    ]


def _traffic(metrics: _Metrics) -> list[str]:
    lines = []
    if since := max(metrics.values("untrained_since_timestamp_seconds"), default=0):
        lines.append(f"         no model has seen the feedback since {_clock(since)}")
    if metrics.values("recommendations_total"):
        lists, fallbacks, letters = (
            metrics.total(f"{name}_total")
            for name in ("recommendations", "fallbacks", "dead_letters")
        )
        lines.append(
            f"Traffic  {lists:,.0f} lists over HTTP, {fallbacks:,.0f} fallbacks and "
            f"{letters:,.0f} dead letters since the services started"
        )
    return lines


def _print_quality(metrics: _Metrics) -> None:
    from glowplug_cli.terminal import console, print_table
    from glowplug_evaluator.opening import CUTOFFS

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


def _print_experiment(metrics: _Metrics) -> None:
    from glowplug_cli.terminal import console, print_table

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


def _estimate(metrics: _Metrics, policy: str) -> _Estimate:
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
    from glowplug.evaluation.metrics import t_quantile

    if estimate.users < 2:
        return f"{estimate.mean:{sign}.2f} ± ?"
    margin = t_quantile(int(estimate.users) - 1) * math.sqrt(estimate.variance)
    return f"{estimate.mean:{sign}.2f} ± {margin:.2f}"


def _clock(time: float) -> str:
    return f"{datetime.fromtimestamp(time):%Y-%m-%d %H:%M:%S}"
