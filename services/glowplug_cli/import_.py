"""`glowplug import`: history and a catalogue, from files into a running Glowplug."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Annotated

import typer

from glowplug.contracts.errors import GlowplugError
from glowplug_cli import data_options as data

_ROWS_IN_A_PART = 1_000_000


def import_(
    ratings: data.OptionalRatings = None,
    items: data.ItemsOption = None,
    scale: data.ScaleOption = None,
    like_at: data.LikeAtOption = None,
    columns: data.ColumnsOption = None,
    types: data.TypesOption = None,
    context: data.ContextOption = "",
    encoding: data.EncodingOption = None,
    skip_bad_rows: data.SkipOption = False,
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
        bool,
        typer.Option(
            "--force", help="Let --sync retire most items, or change an attribute's kind."
        ),
    ] = False,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="Say how the files would be read; change nothing."),
    ] = False,
) -> None:
    """Import feedback and items, and return once a model of them is served. Safe to run twice."""
    from glowplug.config.settings import Settings
    from glowplug.datasets.reading import read
    from glowplug.datasets.summary import details, headline
    from glowplug_cli.client.importing import deployed_scale, import_parts, sync_items
    from glowplug_cli.client.session import connect
    from glowplug_cli.terminal import printable, progress_bars, tracker

    if not (ratings or items):
        raise GlowplugError("name a file of EVENTS, or a catalogue with --items FILE")
    if sync and ratings:
        raise GlowplugError("--sync takes --items FILE alone; import the events separately")
    if force and not sync:
        raise GlowplugError("--force goes with --sync")
    settings = Settings()
    how = data.reading_options(
        scale, like_at, columns, types, context, encoding, skip_bad_rows and not dry_run
    )
    with ExitStack() as stack:
        with progress_bars() as bars:
            deployed = partial(deployed_scale, settings, required=not dry_run)
            how = replace(
                how,
                rows_in_a_part=_ROWS_IN_A_PART,
                deployed_scale=deployed,
                on_progress=tracker(bars),
            )
            reading = stack.enter_context(read(ratings, items, how))
        if dry_run:
            print(*map(printable, details(reading)), headline(reading), sep="\n", flush=True)
        reading.refuse_bad_rows(are_skipped=skip_bad_rows)
        if not dry_run:
            print(headline(reading), flush=True)
        elif not sync:
            print("Nothing was sent.")
            return
        session = stack.enter_context(connect(settings))
        if sync:
            skipped = set().union(*(rejects.item_ids for rejects in reading.rejects))
            changes = sync_items(session, reading.dataset, skipped, force, dry_run)
            print(f"{'A sync would give' if dry_run else 'Synced'}: {changes}.")
            return
        with progress_bars() as bars:
            outcome = import_parts(
                session, reading.dataset, reading.parts(), reading.types, bars, update_items
            )
    print(f"Imported: {outcome}.")
