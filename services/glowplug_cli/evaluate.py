"""`glowplug evaluate`: compares policies offline, with no broker."""

import json
import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from glowplug.contracts.errors import GlowplugError
from glowplug.ops.threads import blas_environment
from glowplug_cli import data_options as data
from glowplug_cli import replay_options as options

if TYPE_CHECKING:
    from glowplug.config.rules import Rules
    from glowplug.datasets.dataset import Dataset
    from glowplug.evaluation.moments import TimeSplit
    from glowplug.evaluation.next_results import NextResults
    from glowplug.evaluation.replay import Plan
    from glowplug.evaluation.results import Results
    from glowplug.evaluation.tables import TextTable

_FEW_USERS = 20
_MOMENTS = 20_000
_GIVEN = 3


class _Findings(NamedTuple):
    setup: dict[str, object]
    results: Results | NextResults
    tables: list[TextTable]
    extras: dict[str, object]  # For the JSON.


def evaluate(
    ratings: data.Ratings,
    items: data.ItemsOption = None,
    scale: data.ScaleOption = None,
    like_at: data.LikeAtOption = None,
    columns: data.ColumnsOption = None,
    types: data.TypesOption = None,
    context: data.ContextOption = "",
    encoding: data.EncodingOption = None,
    skip_bad_rows: data.SkipOption = False,
    policy: options.PolicyOption = None,
    protocol: options.ProtocolOption = None,
    turns: options.TurnsOption = None,
    slate: options.SlateOption = None,
    test: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="For next: the sessions to test on. All of EVENTS is then history."
        ),
    ] = None,
    moments: Annotated[
        int | None,
        typer.Option(
            min=0,
            help="For next and basket: ask at this many moments, or with 0 at all.",
            show_default="20,000",
        ),
    ] = None,
    given: Annotated[
        int | None,
        typer.Option(
            min=1, max=100, help="For basket: how many of its items are known.", show_default="3"
        ),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Train on nothing later than the first test user.")
    ] = False,
    clicks_only: Annotated[
        bool, typer.Option("--clicks-only", help="Users click what they like and send no more.")
    ] = False,
    rmse: Annotated[
        bool, typer.Option("--rmse", help="Also measure the rating models' error.")
    ] = False,
    seed: options.SeedOption = 0,
    as_json: options.JsonOption = False,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE", dir_okay=False, help="Write an HTML page with the curves."),
    ] = None,
) -> None:
    """Compare policies on a data set's last fifth: its latest events, or its newest users."""
    os.environ.update(blas_environment(1))  # The arrays are small, and each core gets a process.
    from glowplug.config.settings import Settings
    from glowplug.datasets.loading import load_with
    from glowplug.evaluation.moments import split_by_file, split_by_time
    from glowplug.evaluation.report import html_report
    from glowplug.evaluation.tables import print_tables

    options.check_policies(policy)
    if report:
        _check_report_path(report, [Path(ratings), items, test])
    if given and protocol is not options.Protocol.BASKET:
        raise GlowplugError("--given goes with --protocol basket")
    rules = Settings()
    how = data.reading_options(scale, like_at, columns, types, context, encoding, skip_bad_rows)
    dataset = load_with(ratings, items, how)
    for_users = {"--turns": turns, "--strict": strict, "--clicks-only": clicks_only, "--rmse": rmse}
    protocol = options.protocol_for(
        dataset, protocol, for_users, {"--test": test, "--moments": moments}
    )
    policies = options.policies_named(policy, protocol)
    if protocol.is_in_time:
        sessions = test and load_with(test, None, replace(how, scale=dataset.scale))
        split = split_by_file(dataset, sessions) if sessions else split_by_time(dataset)
        asked = _MOMENTS if moments is None else moments
        given = (given or _GIVEN) if protocol is options.Protocol.BASKET else 0
        found = _on_moments(
            split, policies, slate or options.NEXT_LENGTH, asked, given, seed, rules
        )
    else:
        plan = options.plan_of(protocol, turns, slate)
        found = _on_new_users(dataset, policies, plan, seed, rules, strict, clicks_only, rmse)

    setup = {
        "data": Path(ratings).absolute().name,
        "protocol": protocol.value,
        **found.setup,
        "seed": seed,
    }
    if report:
        description = " · ".join(f"{name} {value}" for name, value in setup.items())
        report.write_text(html_report(found.results, found.tables, description), encoding="utf-8")
    if as_json:
        print(json.dumps(setup | found.results.to_json() | found.extras))
    else:
        print_tables(found.tables)


def _on_moments(
    split: TimeSplit, policies: list[str], k: int, asked: int, given: int, seed: int, rules: Rules
) -> _Findings:
    from glowplug.evaluation.tables import sources_table
    from glowplug.training.offline import evaluate_next
    from glowplug_cli.terminal import progress_bars

    with progress_bars() as progress:
        task = progress.add_task("Training", total=None)
        total = min(asked or split.later.height, split.later.n_unique(["user_id", "time"]))
        advance = partial(progress.update, task, description="Replaying", total=total, advance=1)
        results, sources = evaluate_next(
            split, policies, k, asked, given=given, seed=seed, rules=rules, on_moment=advance
        )
    tables = results.tables() + ([sources_table(sources)] if sources else [])
    return _Findings(
        {"slate": k} | ({"given": given} if given else {}),
        results,
        tables,
        {"sources": {name: added._asdict() for name, added in sources.items()}},
    )


def _on_new_users(
    dataset: Dataset,
    policies: list[str],
    plan: Plan,
    seed: int,
    rules: Rules,
    strict: bool,
    clicks_only: bool,
    rmse: bool,
) -> _Findings:
    from glowplug.evaluation.split import split
    from glowplug.evaluation.tables import result_tables, rmse_table
    from glowplug.training import offline
    from glowplug_cli.terminal import progress_bars

    users = split(dataset, strict).clicks_only() if clicks_only else split(dataset, strict)
    _note_little_data(len(users.users), len(dataset.items), plan.turns)
    with progress_bars() as progress:
        task = progress.add_task("Training", total=None)
        errors = offline.rating_errors(dataset, seed) if rmse else {}

        def advance(name: str) -> None:
            total = len(policies) * len(users.users)
            progress.update(task, description=f"Replaying {name}", total=total, advance=1)

        results = offline.evaluate(users, policies, plan, seed=seed, rules=rules, on_user=advance)
    setup = {
        "scale": str(dataset.scale),
        "turns": plan.turns,
        "slate": plan.k,
        "split": "strict" if strict else "temporal",
        "feedback": "clicks" if clicks_only else "all",
    }
    tables = result_tables(results) + ([rmse_table(errors)] if errors else [])
    return _Findings(setup, results, tables, {"rmse": errors} if errors else {})


def _note_little_data(users: int, items: int, turns: int) -> None:
    from glowplug.datasets.table import note

    if users < _FEW_USERS:
        note(f"with fewer than {_FEW_USERS} test users, the results are mostly chance")
    if items <= turns:
        note(f"every policy has shown all {items} items by turn {items}, so compare earlier turns")


def _check_report_path(report: Path, inputs: list[Path | None]) -> None:
    if not report.parent.is_dir():
        raise GlowplugError(f"cannot write the report, as there is no folder {report.parent}")
    if any(path and path.resolve() == report.resolve() for path in inputs):
        raise GlowplugError(f"the report would overwrite {report}, which is being read")
