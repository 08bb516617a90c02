"""The options of every command that reads a data set."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from glowplug.contracts.errors import GlowplugError

if TYPE_CHECKING:
    from glowplug.datasets.reading import Options

_PANEL = "Data"

_RATINGS_HELP = (
    "A CSV, JSON, Parquet or Excel file, a folder or zip of parts, "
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
        help="The header of a column, such as user, item, time, type, quantity or price, or "
        "in the items file id or title. May be repeated.",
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
EncodingOption = Annotated[
    str | None,
    typer.Option(
        "--encoding",
        metavar="NAME",
        help="Of text files, such as cp1252.",
        show_default="UTF-8",
        rich_help_panel=_PANEL,
    ),
]
SkipOption = Annotated[
    bool,
    typer.Option(
        "--skip-bad-rows",
        help="Go on without bad rows, and write them to NAME.rejects.csv.",
        rich_help_panel=_PANEL,
    ),
]


def reading_options(
    scale: str | None,
    like_at: float | None,
    columns: list[str] | None,
    types: list[str] | None,
    context: str,
    encoding: str | None,
    skip_bad_rows: bool,
) -> Options:
    from glowplug.config.settings import Settings
    from glowplug.contracts.reactions import Scale
    from glowplug.datasets.reading import Options
    from glowplug.datasets.types import Meanings

    try:
        parsed_scale = None if scale is None else Scale.parse(scale)
    except ValueError as error:
        raise GlowplugError(str(error)) from None
    meanings = Meanings(
        _pairs(types, "--type as THEIRS=OURS, such as transaction=purchase"),
        Settings().event_types,
        [header.strip() for header in context.split(",") if header.strip()],
    )
    mapping = _pairs(columns, "--column as NAME=HEADER, such as user=buyer")
    return Options(
        mapping, meanings, parsed_scale, like_at, encoding, Path() if skip_bad_rows else None
    )


def _pairs(options: list[str] | None, usage: str) -> dict[str, str]:
    pairs = {}
    for option in options or []:
        name, equals, value = option.partition("=")
        if not equals:
            raise GlowplugError(f"write {usage}, not {option!r}")
        pairs[name] = value
    return pairs
