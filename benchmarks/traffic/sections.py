"""The tables of docs/traffic.md."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from benchmarks.traffic import peer
from benchmarks.traffic.data import GLOBO, RETAIL, SITES, Site
from glowplug.evaluation.moments import Moment, TimeSplit, split_by_time
from glowplug.evaluation.next_protocol import Player
from glowplug.evaluation.next_results import COUNTING, METRICS, score_lists
from glowplug.evaluation.tables import TextTable, spell_interval
from glowplug.signals.query import SOURCES
from glowplug.signals.units import DAY, HOUR
from glowplug.training.offline import evaluate_next, train_on, world_of

POLICIES = [*COUNTING, "default"]


def against_peers(folder: Path, cache: Path) -> Iterator[TextTable]:
    sources = {}
    for site in SITES:
        split = site.split(folder)
        trained = train_on(split.history, POLICIES, 0)
        sources[site.name] = trained.contributions or {}
        settings, theirs = _peer_run(site, split, cache / f"{site.name} implicit.json")
        played = Player(world_of(trained, split.history, None), split).play(
            split.moments(site.moments), POLICIES, site.k
        )
        results = score_lists(
            (
                (moment, {"implicit": items} | lists)
                for (moment, lists), items in zip(played, theirs, strict=True)
            ),
            site.k,
        )
        rows = [
            [
                name,
                *(spell_interval(results.mean(name, metric), 3).lstrip("+") for metric in METRICS),
                *(
                    f"{results.mean(name, 'hit_rate', part).mean:.3f}"
                    if results.count(part)
                    else "–"
                    for part in ("first_visits", "new_items")
                ),
            ]
            for name in results.curves
        ]
        gains = (spell_interval(results.gain("default", metric), 3) for metric in METRICS)
        rows.append([f"default − {results.baseline}", *gains, "", ""])
        chosen = ", ".join(f"{name} {value:g}" for name, value in settings.items())
        title = f"{site.name}, {results.count():,} lists of {site.k} (implicit: {chosen})"
        yield TextTable(title, ["", "hit rate", "MRR", "first visits", "new items"], rows)
    rows = [
        [
            source,
            *(
                "–"
                if source not in own
                else f"{own[source].hit_rate:+.3f}{'' if own[source].kept else ', dropped'}"
                for own in sources.values()
            ),
        ]
        for source in SOURCES
        if any(source in own for own in sources.values())
    ]
    yield TextTable(
        "The hit rate that each source adds, on the history's last moments", ["", *sources], rows
    )


def _peer_run(site: Site, split: TimeSplit, kept: Path) -> tuple[dict[str, float], list[list[str]]]:
    if not kept.exists():
        settings = peer.tuned(split, site.k)
        lists = [
            items
            for _, items in peer.play(split, list(split.moments(site.moments)), site.k, settings)
        ]
        kept.write_text(json.dumps([settings, lists]))
    settings, lists = json.loads(kept.read_text())
    return settings, lists


def with_context(folder: Path) -> Iterator[TextTable]:
    split = split_by_time(GLOBO.dataset(folder, ("referrer", "device", "os", "region")))
    results, _ = evaluate_next(split, ["default"], GLOBO.k, GLOBO.moments)
    rows = [
        [
            name,
            *(
                spell_interval(results.mean("default", metric, part), 3).lstrip("+")
                for metric in METRICS
            ),
        ]
        for name, part in (("all moments", "all"), ("first visits", "first_visits"))
    ]
    yield TextTable(
        "`default` on Globo, with referrer, device, os and region", ["", "hit rate", "MRR"], rows
    )


def from_an_empty_log(folder: Path) -> Iterator[TextTable]:
    """A deployment retrains every five minutes. These trainings are far rarer, to save time."""
    yield _growing(GLOBO, folder, "day", DAY, HOUR, [HOUR, 6 * HOUR, DAY, 3 * DAY, 8 * DAY])
    yield _growing(
        RETAIL,
        folder,
        "month",
        30.5 * DAY,
        7 * DAY,
        [n * DAY for n in (3, 7, 14, 21, 30, 60, 120, 240)],
    )


def _growing(
    site: Site, folder: Path, unit: str, period: float, grace: float, trainings: list[float]
) -> TextTable:
    dataset = site.dataset(folder)
    split = split_by_time(dataset, 0)
    start = split.later["time"][0]
    player = Player(world_of(train_on(split.history, POLICIES, 0), split.history, None), split)
    due, periods = [start + after for after in trainings], {}

    def retraining() -> Iterator[Moment]:
        for moment in split.moments(60_000):
            if due and moment.time >= due[0]:
                so_far = replace(
                    dataset,
                    feedback=split.later.filter(pl.col("time") < moment.time),
                    items=split.later_items,
                )
                player.replace_world(world_of(train_on(so_far, POLICIES, 0), so_far, None))
                due.pop(0)
            yield moment

    for moment, lists in player.play(retraining(), POLICIES, site.k):
        if moment.time >= start + grace:
            periods.setdefault(int((moment.time - start) // period) + 1, []).append((moment, lists))
    scored = {number: score_lists(played, site.k) for number, played in periods.items()}
    rows = [
        [
            str(number),
            f"{results.count():,}",
            f"{results.mean('default', 'hit_rate').mean:.3f}",
            results.baseline,
            spell_interval(results.gain("default", "hit_rate"), 3),
        ]
        for number, results in scored.items()
    ]
    return TextTable(
        f"{site.name} from an empty log", [unit, "lists", "hit rate", "best counter", "lead"], rows
    )


def in_baskets(folder: Path) -> Iterator[TextTable]:
    split, columns = RETAIL.split(folder), {}
    for given in (3, 1):
        results, _ = evaluate_next(split, ["trending", "default"], RETAIL.k, 0, given=given)
        columns[given] = results
    rows = [
        [
            name,
            *(
                spell_interval(one.mean(name, "hit_rate"), 3).lstrip("+")
                for one in columns.values()
            ),
        ]
        for name in results.curves
    ]
    title = f"Hit rate in {results.count():,} baskets of Online Retail"
    yield TextTable(title, ["", *(f"given {given}" for given in columns)], rows)
