"""The options of every command that reads a data set."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from glowplug.contracts.errors import GlowplugError

if TYPE_CHECKING:
    from glowplug.contracts.reactions import Scale
    from glowplug.datasets.dataset import Dataset

_PANEL = "Data"

_RATINGS_HELP = (
    "A CSV, TSV, JSON Lines or Parquet file, a MovieLens folder or zip, "
    "or a MovieLens name to download, such as ml-100k."
)

Ratings = Annotated[str, typer.Argument(metavar="EVENTS", help=_RATINGS_HELP)]
OptionalRatings = Annotated[str | None, typer.Argument(metavar="[EVENTS]", help=_RATINGS_HELP)]
ItemsOption = Annotated[
    Path | None,
    typer.Option(
        "--items",
        metavar="FILE",
        help="The catalogue: titles, categories, attributes.",
        rich_help_panel=_PANEL,
    ),
]
ScaleOption = Annotated[
    str | None,
    typer.Option(
        "--scale",
        metavar="LOW:HIGH",
        help="The ratings' scale, such as 1:10.",
        rich_help_panel=_PANEL,
    ),
]
LikeAtOption = Annotated[
    float | None,
    typer.Option(
        "--like-at",
        metavar="X",
        help="The lowest rating that is a hit. By default 80% of the scale: 4 of 5 stars.",
        rich_help_panel=_PANEL,
    ),
]
ColumnsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="NAME=HEADER",
        help="The header of the user, item, rating, value, time, type, event_id or undo column, or "
        "of a field in the items file, such as id or title. May be repeated.",
        rich_help_panel=_PANEL,
    ),
]
TypesOption = Annotated[
    list[str] | None,
    typer.Option(
        "--type",
        metavar="THEIRS=OURS",
        help="What an event type of the file means; '*=view' covers every row. May be repeated.",
        rich_help_panel=_PANEL,
    ),
]
ContextOption = Annotated[
    str,
    typer.Option(
        "--context",
        metavar="COLUMN,...",
        help="The columns that are each event's context, such as referrer.",
        rich_help_panel=_PANEL,
    ),
]


def load_dataset(
    ratings: str | None,
    items: Path | None = None,
    scale: str | None = None,
    like_at: float | None = None,
    columns: list[str] | None = None,
    types: list[str] | None = None,
    context: str = "",
    deployed_scale: Callable[[], Scale | None] = lambda: None,
) -> Dataset:
    from glowplug.config.settings import Settings
    from glowplug.contracts.reactions import Scale
    from glowplug.datasets.loading import load, load_catalogue

    mapping = _pairs(columns, "--column as NAME=HEADER, such as user=buyer")
    if ratings is None:
        if items is None:
            raise GlowplugError("name a file of EVENTS, or a catalogue with --items FILE")
        return load_catalogue(items, mapping)
    try:
        parsed_scale = None if scale is None else Scale.parse(scale)
    except ValueError as error:
        raise GlowplugError(str(error)) from None
    return load(
        ratings,
        items,
        scale=parsed_scale,
        like_at=like_at,
        columns=mapping,
        types=_pairs(types, "--type as THEIRS=OURS, such as transaction=purchase"),
        event_types=Settings().event_types,
        context=[header.strip() for header in context.split(",") if header.strip()],
        deployed_scale=deployed_scale,
    )


def _pairs(options: list[str] | None, usage: str) -> dict[str, str]:
    pairs = {}
    for option in options or []:
        name, equals, value = option.partition("=")
        if not equals:
            raise GlowplugError(f"write {usage}, not {option!r}")
        pairs[name] = value
    return pairs
