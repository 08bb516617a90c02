"""Prints the tables of docs/evaluation.md and docs/traffic.md, and draws docs/learning-curves.svg.

    python -m benchmarks.quality DATA [SECTION]... [--seeds N] [--cache DIR] [--update]

DATA holds the folders ml-100k, ml-1m, ml-latest-small, globo, online-retail and diginetica.
"""

import argparse
import json
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.experiments import error_rates
from benchmarks.traffic import sections as on_traffic
from glowplug import Recommender, load
from glowplug.config.rules import Rules
from glowplug.datasets.dataset import Dataset
from glowplug.evaluation.chart import line_chart, mean_curves
from glowplug.evaluation.replay import NOW, Plan, StepVisit, play
from glowplug.evaluation.results import Results, score
from glowplug.evaluation.simulated import Response
from glowplug.evaluation.split import Split, split
from glowplug.evaluation.tables import TextTable, rmse_table, spell_interval
from glowplug.training.offline import evaluate, rating_errors, trained_world

DATA_SETS = {"ml-100k": 100, "ml-1m": 40, "ml-latest-small": 40}  # With the turns to play.
UNSEEDED = ("popular", "most-liked", "mean")
RULES: list[tuple[str, Any]] = [
    ("diversity", 0),
    *((name, x) for name in ("diversity", "freshness", "dislike_penalty") for x in (0.2, 0.5)),
    ("category_share", 0.5),
    ("category_share", 0.3),
]
PEER_PLAN = Plan(turns=20)
VALIDATION_USERS = 250
DOCS = Path(__file__).parent.parent / "docs"
PAGES = (DOCS / "evaluation.md", DOCS / "traffic.md", DOCS / "experiments.md")
CURVES = DOCS / "learning-curves.svg"


@dataclass(frozen=True)
class Setup:
    data: Path
    cache: Path
    seeds: int

    def dataset(self, name: str) -> Dataset:
        return load(self.data / name)

    def split(self, name: str) -> Split:
        return split(self.dataset(name))

    def title(self, subject: str, results: Results) -> str:
        seeds = f"mean of {self.seeds} seeds" if self.seeds > 1 else "one seed"
        return f"{subject}, {results.users:,} test users, {seeds}"


def hits(setup: Setup) -> Iterator[TextTable]:
    for name, last in DATA_SETS.items():
        policies = ["popular", "most-liked", *(["network"] if name == "ml-100k" else []), "default"]
        users = setup.split(name)
        results = _over_seeds(users, policies, Plan(last), setup.seeds)
        turns = [5, 10, 20, last]
        rows = [_row(results, policy, "hits", turns) for policy in policies]
        rows.append(_gain_row(results, "default", "popular", "hits", turns))
        yield TextTable(setup.title(name, results), _header(turns), rows)


def peers(setup: Setup) -> Iterator[TextTable]:
    from benchmarks.peers import PEERS

    turns = [5, 10, 20]
    header = [*_header(turns), "lead of default at T=20", "settings"]
    for name in DATA_SETS:
        users = setup.split(name)
        runs = {peer: _peer_run(setup.cache / f"{name} {peer}.json", peer, users) for peer in PEERS}
        shown = {peer: run["shown"] for peer, run in runs.items()}
        theirs = score(shown, users.users, users.training.items, PEER_PLAN.turns)
        ours = _over_seeds(users, ["default"], PEER_PLAN, setup.seeds)
        results = replace(ours, per_user=ours.per_user | theirs.per_user)
        rows = [[*_row(results, "default", "hits", turns), "", ""]]
        for peer, run in runs.items():
            lead = spell_interval(results.gain("default", "hits", turns[-1], over=peer), 2)
            settings = ", ".join(f"{key} {value:g}" for key, value in run["settings"].items())
            rows.append([*_row(results, peer, "hits", turns), lead, settings])
        yield TextTable(setup.title(name, results), header, rows)


def _peer_run(kept: Path, name: str, users: Split) -> Any:
    """Tunes one setting at a time on validation users, then plays the test users once."""
    from benchmarks.peers import PEERS

    if kept.exists():
        return json.loads(kept.read_text())
    peer_type, validation = PEERS[name], split(users.training)

    def validation_hits(settings: dict[str, float]) -> float:
        peer = peer_type(validation.training, **settings)
        sample = validation.users[-VALIDATION_USERS:]
        return fmean(len(u.hits.intersection(play(peer.visit(), u, PEER_PLAN))) for u in sample)

    best = {setting: values[0] for setting, values in peer_type.CHOICES.items()}
    best_hits = validation_hits(best)
    for setting, values in peer_type.CHOICES.items():
        for tried in [best | {setting: value} for value in values if value != best[setting]]:
            if (tried_hits := validation_hits(tried)) > best_hits:
                best, best_hits = tried, tried_hits

    peer = peer_type(users.training, **best)
    shown = {user.user_id: play(peer.visit(), user, PEER_PLAN) for user in users.users}
    run = {"settings": best, "shown": shown}
    kept.write_text(json.dumps(run))
    return run


def bandits(setup: Setup) -> Iterator[TextTable]:
    policies = ["popular", "mean", "epsilon-greedy", "ucb1", "thompson", "embedding"]
    policies += ["factorisation", "default"]
    users, turns = setup.split("ml-100k"), [5, 10, 15, 40, 100]
    for plan in (Plan(protocol="catalogue"), Plan(protocol="rated")):
        results = _over_seeds(users, policies, plan, setup.seeds)
        rows = [_row(results, policy, "ndcg", turns) for policy in policies]
        pairs = (("thompson", "epsilon-greedy"), ("thompson", "ucb1"), ("factorisation", "mean"))
        rows += [_gain_row(results, *pair, "ndcg", turns) for pair in pairs]
        title = setup.title(f"NDCG on ml-100k, `{plan.protocol}` protocol", results)
        yield TextTable(title, _header(turns), rows)


def rmse(setup: Setup) -> Iterator[TextTable]:
    yield rmse_table(rating_errors(setup.dataset("ml-100k"), seed=0))


class ClicksAloneVisit:
    """Ignores non-clicks: a preview records nothing, so only the clicks reach the policy."""

    def __init__(self, recommender: Recommender, user_id: str) -> None:
        self.recommender = recommender
        self.user_id = user_id
        self.shown: list[str] = []

    def recommend(self, k: int, candidates: list[str] | None) -> list[str]:
        answer = self.recommender.recommend(self.user_id, k, preview=True, exclude=self.shown)
        listed = [item.item_id for item in answer.items]
        self.shown += listed
        return listed

    def learn(self, item_id: str, response: Response) -> None:
        self.recommender.feedback(self.user_id, item_id, *response)


def clicks(setup: Setup) -> Iterator[TextTable]:
    plan, rows = Plan(turns=50, k=10), []
    for name in DATA_SETS:
        users = setup.split(name).clicks_only()
        world = trained_world(users, ["default", "most-liked"])
        recommender = Recommender(world.model.trained, [], world.rules, clock=lambda: NOW)
        recommender.world = world
        shown = {
            policy: {
                u.user_id: play(StepVisit(world, policy, u.user_id), u, plan) for u in users.users
            }
            for policy in ("default", "most-liked")
        }
        shown["ignoring"] = {
            u.user_id: play(ClicksAloneVisit(recommender, u.user_id), u, plan) for u in users.users
        }
        results = score(shown, users.users, users.training.items, plan.turns)
        ours, *others = (results.per_user[policy]["hits"][:, -1].mean() for policy in shown)
        rows.append([name, f"{ours:.2f}", *(f"{x:.2f} ({ours / x - 1:+.0%})" for x in others)])
    header = ["data", "default", "most-liked", "default, ignoring non-clicks"]
    yield TextTable("Hits in five lists of 10, with the lead of `default`", header, rows)


def rules(setup: Setup) -> Iterator[TextTable]:
    users, plan, rows = setup.split("ml-100k"), Plan(turns=20, k=10), []
    world = trained_world(users, ["default"])
    items = world.model.catalogue.items
    shown = {}
    for name, value in RULES:
        ruled = world._replace(rules=Rules(scale=world.rules.scale, **{name: value}))
        shown[f"{name} {value:g}" if value else "none"] = {
            u.user_id: play(StepVisit(ruled, "default", u.user_id), u, plan) for u in users.users
        }
    results = score(shown, users.users, users.training.items, plan.turns)
    for rule, means in results.means.items():
        year = fmean(items[i].year or 1990 for ids in shown[rule].values() for i in ids)
        change = spell_interval(results.gain(rule, "hits", plan.turns, over="none"), 2)
        hits, diversity = (means[metric][plan.turns] for metric in ("hits", "diversity"))
        rows.append([rule, f"{hits:.2f}", change, f"{diversity:.2f}", f"{year:.1f}"])
    header = ["rule", "hits", "change", "diversity", "mean year"]
    yield TextTable("`default` on ml-100k, two lists of 10", header, rows)


def curves(setup: Setup) -> Iterator[TextTable]:
    policies = ["default", "wals", "thompson", "most-liked", "popular"]
    results = evaluate(setup.split("ml-100k"), policies, Plan(turns=40))
    title = "Liked films found for a new user, MovieLens 100K"
    CURVES.write_text(line_chart(mean_curves(results, "hits"), title), encoding="utf-8")
    turns = [5, 10, 20, 40]
    yield TextTable(title, _header(turns), [_row(results, p, "hits", turns) for p in policies])


def traffic(setup: Setup) -> Iterator[TextTable]:
    yield from on_traffic.against_peers(setup.data, setup.cache)


def baskets(setup: Setup) -> Iterator[TextTable]:
    yield from on_traffic.in_baskets(setup.data)


def experiments(_setup: Setup) -> Iterator[TextTable]:
    yield from error_rates()


def context(setup: Setup) -> Iterator[TextTable]:
    yield from on_traffic.with_context(setup.data)


def empty(setup: Setup) -> Iterator[TextTable]:
    yield from on_traffic.from_an_empty_log(setup.data)


def _over_seeds(users: Split, policies: list[str], plan: Plan, seeds: int) -> Results:
    """Each user's scores, averaged over the seeds for the policies that a seed can change."""
    seeded = [policy for policy in policies if policy not in UNSEEDED]
    first = evaluate(users, policies, plan)
    runs = [first, *(evaluate(users, seeded, plan, seed=seed) for seed in range(1, seeds))]
    averaged = {
        policy: {
            metric: np.mean([run.per_user[policy][metric] for run in runs], axis=0)
            for metric in first.per_user[policy]
        }
        for policy in seeded
    }
    return replace(first, per_user=first.per_user | averaged)


def _header(turns: list[int]) -> list[str]:
    return ["", *(f"T={turn}" for turn in turns)]


def _decimals(metric: str) -> int:
    return 2 if metric == "hits" else 3


def _row(results: Results, policy: str, metric: str, turns: list[int]) -> list[str]:
    means = results.per_user[policy][metric].mean(axis=0)
    return [policy, *(f"{means[turn - 1]:.{_decimals(metric)}f}" for turn in turns)]


def _gain_row(results: Results, policy: str, over: str, metric: str, turns: list[int]) -> list[str]:
    gains = (results.gain(policy, metric, turn, over) for turn in turns)
    return [f"{policy} − {over}", *(spell_interval(gain, _decimals(metric)) for gain in gains)]


def markdown(table: TextTable) -> str:
    rows = (table.header, ["---"] * len(table.header), *table.rows)
    return "\n".join([f"{table.title}:\n", *(f"| {' | '.join(row)} |" for row in rows), ""])


def update_page(section: str, tables: str) -> None:
    mark = f"<!-- {section} -->\n"
    (page,) = (page for page in PAGES if mark in page.read_text(encoding="utf-8"))
    before, _, after = page.read_text(encoding="utf-8").split(mark)
    page.write_text(mark.join((before, f"\n{tables}\n", after)), encoding="utf-8")


SECTIONS: dict[str, Callable[[Setup], Iterator[TextTable]]] = {
    section.__name__: section
    for section in (
        experiments,
        traffic,
        baskets,
        context,
        empty,
        hits,
        peers,
        bandits,
        rmse,
        clicks,
        rules,
        curves,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Measures the quality of the policies and peers.")
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the peers' slow runs")
    parser.add_argument("--seeds", type=int, default=3, help="how many seeds to average")
    parser.add_argument("--update", action="store_true", help="put the tables into the docs")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(unknown)}")
    with threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        setup = Setup(arguments.data, arguments.cache or Path(scratch), arguments.seeds)
        setup.cache.mkdir(parents=True, exist_ok=True)
        for section in arguments.sections or SECTIONS:
            tables = "\n".join(map(markdown, SECTIONS[section](setup)))
            print(tables, flush=True)
            if arguments.update:
                update_page(section, tables)


if __name__ == "__main__":
    main()
