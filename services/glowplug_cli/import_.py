"""`glowplug import`: history and a catalogue, from files into a running Glowplug."""

from functools import partial
from time import time
from typing import Annotated

import typer

from glowplug.contracts.errors import GlowplugError
from glowplug_cli import data_options as data


def import_(
    ratings: data.OptionalRatings = None,
    items: data.ItemsOption = None,
    scale: data.ScaleOption = None,
    like_at: data.LikeAtOption = None,
    columns: data.ColumnsOption = None,
    types: data.TypesOption = None,
    context: data.ContextOption = "",
    update_items: Annotated[
        bool,
        typer.Option("--update-items", help="Replace the details of items that are already there."),
    ] = False,
    sync: Annotated[
        bool,
        typer.Option(
            "--sync", help="Make the catalogue match --items. Absent items become unavailable."
        ),
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Let --sync retire more than half of the items.")
    ] = False,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="Check the files and say what they hold; send nothing."),
    ] = False,
) -> None:
    """Import feedback and items, and return once a model of them is served. Safe to run twice."""
    from glowplug.config.settings import Settings
    from glowplug.datasets.item_changes import sync_changes
    from glowplug_cli.client.importing import catalogue, deployed_scale, import_dataset, send_items
    from glowplug_cli.client.session import connect
    from glowplug_cli.terminal import progress_bars

    if sync and ratings:
        raise GlowplugError("--sync takes --items FILE alone; import the events separately")
    if force and not sync:
        raise GlowplugError("--force goes with --sync")
    settings = Settings()
    deployed = partial(deployed_scale, settings, required=not dry_run)
    dataset = data.load_dataset(ratings, items, scale, like_at, columns, types, context, deployed)
    kinds = dataset.feedback["type"].value_counts(sort=True).rows()
    on_scale = {"rating": f" on the scale {dataset.scale}"}
    counts = ", ".join(f"{count:,} {kind}s{on_scale.get(kind, '')}" for kind, count in kinds)
    history = f"{counts} by {dataset.feedback['user_id'].n_unique():,} users, and " if kinds else ""
    print(f"Read {history}{len(dataset.items):,} items.", flush=True)
    if sync:
        with connect(settings) as session:
            changes = sync_changes(dataset, catalogue(session), time(), force)
            send_items(session, [] if dry_run else changes.records)
        counted = ", ".join(f"{count:,} {kind}" for kind, count in changes.counts.items())
        print(f"{'A sync would give' if dry_run else 'Synced'}: {counted or 'no change'}.")
        return
    if dry_run:
        print("Nothing was sent.")
        return
    with connect(settings) as session, progress_bars() as bars:
        outcome = import_dataset(session, dataset, bars, update_items)
    print(f"Imported: {outcome}.")
