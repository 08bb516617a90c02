"""Results as tables of text, for the terminal and for the report."""

from collections.abc import Mapping
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from glowplug.evaluation.intervals import Interval
from glowplug.evaluation.results import Results
from glowplug.ranking.ranker.selection import Contribution

_AT_THE_END = ("precision", "recall", "coverage", "diversity")


class TextTable(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def result_tables(results: Results) -> list[TextTable]:
    last = results.checkpoints[-1]
    return [
        *_by_turn(results, "hits", "Hits", decimals=2),
        *_by_turn(results, "ndcg", "NDCG", decimals=3),
        TextTable(
            f"After {last} turns",
            ["policy", *_AT_THE_END],
            [
                [policy, *(_number(means[metric][last], 3) for metric in _AT_THE_END)]
                for policy, means in results.means.items()
            ],
        ),
    ]


def rmse_table(rmse: Mapping[str, float]) -> TextTable:
    rows = [[model, f"{error:.3f}"] for model, error in rmse.items()]
    return TextTable("Rating error on a random fifth of the ratings", ["model", "RMSE"], rows)


def sources_table(contributions: Mapping[str, Contribution]) -> TextTable:
    rows = [
        [
            source,
            f"{added.hit_rate:+.3f}",
            f"{added.likelihood:+.3f}",
            "yes" if added.kept else "no",
        ]
        for source, added in reversed(list(contributions.items()))
    ]
    title = "What each source adds to `default`, on the history's last moments"
    return TextTable(title, ["source", "hit rate", "log-likelihood", "in use"], rows)


def print_results(results: Results, console: Console | None = None) -> None:
    print_tables(result_tables(results), console)


def print_tables(tables: list[TextTable], console: Console | None = None) -> None:
    console = console or Console()
    for title, (first, *others), rows in tables:
        # Folded rather than cut, so that a narrow terminal loses no digit.
        numbers = (Column(Text(name), justify="right", overflow="fold") for name in others)
        names = Column(Text(first), no_wrap=True)
        table = Table(names, *numbers, box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)
        for row in rows:
            table.add_row(*map(Text, row))
        console.print()
        console.print(Text(title, "bold"))
        console.print(table)


def spell_interval(interval: Interval, decimals: int) -> str:
    return f"{interval.mean:+.{decimals}f} ±{interval.high - interval.mean:.{decimals}f}"


def _by_turn(results: Results, metric: str, name: str, decimals: int) -> list[TextTable]:
    turns = results.checkpoints
    header = ["policy", *(f"T={turn}" for turn in turns)]
    means = [
        [policy, *(_number(mean, decimals) for mean in row[metric].values())]
        for policy, row in results.means.items()
    ]
    gains = [
        [policy, *(spell_interval(results.gain(policy, metric, turn), decimals) for turn in turns)]
        for policy in results.means
        if policy != results.baseline
    ]
    tables = [TextTable(f"{name} after T turns, mean of {results.users:,} users", header, means)]
    if gains:
        title = f"{name} gained over {results.baseline}, with 95% paired intervals"
        tables.append(TextTable(title, header, gains))
    return tables


def _number(value: float | None, decimals: int) -> str:
    return "–" if value is None else f"{value:.{decimals}f}"
