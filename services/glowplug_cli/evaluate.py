"""`glowplug evaluate`: compares policies offline, with no broker."""

import json
import os
from pathlib import Path
from typing import Annotated

import typer

from glowplug.contracts.errors import GlowplugError
from glowplug.ops.threads import blas_environment
from glowplug_cli import data_options as data
from glowplug_cli import replay_options as options

_FEW_USERS = 20


def evaluate(
    ratings: data.Ratings,
    items: data.ItemsOption = None,
    scale: data.ScaleOption = None,
    like_at: data.LikeAtOption = None,
    columns: data.ColumnsOption = None,
    types: data.TypesOption = None,
    context: data.ContextOption = "",
    policy: options.PolicyOption = None,
    protocol: options.ProtocolOption = options.Protocol.CATALOGUE,
    turns: options.TurnsOption = 100,
    slate: options.SlateOption = 1,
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
    """Replay the newest fifth of a data set's users as newcomers, and compare policies."""
    os.environ.update(blas_environment(1))  # Each core gets a process instead.
    from glowplug.config.settings import Settings
    from glowplug.evaluation import tables
    from glowplug.evaluation.replay import Plan
    from glowplug.evaluation.report import html_report
    from glowplug.evaluation.split import split
    from glowplug.training import offline
    from glowplug_cli.terminal import progress_bars

    policies = options.policies_named(policy)
    if report:
        _check_report_path(report, [Path(ratings), items])
    rules = Settings()
    dataset = data.load_dataset(ratings, items, scale, like_at, columns, types, context)
    users = split(dataset, strict).clicks_only() if clicks_only else split(dataset, strict)
    plan = Plan(turns, slate, protocol.value)
    _note_little_data(len(users.users), len(dataset.items), turns)

    with progress_bars() as progress:
        task = progress.add_task("Training", total=None)
        errors = offline.rating_errors(dataset, seed) if rmse else {}

        def advance(name: str) -> None:
            total = len(policies) * len(users.users)
            progress.update(task, description=f"Replaying {name}", total=total, advance=1)

        results = offline.evaluate(users, policies, plan, seed=seed, rules=rules, on_user=advance)

    setup = {
        "data": Path(ratings).absolute().name,
        "scale": str(dataset.scale),
        "protocol": plan.protocol,
        "turns": turns,
        "slate": slate,
        "split": "strict" if strict else "temporal",
        "feedback": "clicks" if clicks_only else "all",
        "seed": seed,
    }
    shown = tables.result_tables(results) + ([tables.rmse_table(errors)] if errors else [])
    if report:
        description = " · ".join(f"{name} {value}" for name, value in setup.items())
        report.write_text(html_report(results, shown, description), encoding="utf-8")
    if as_json:
        print(json.dumps(setup | results.to_json() | ({"rmse": errors} if errors else {})))
    else:
        tables.print_tables(shown)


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
