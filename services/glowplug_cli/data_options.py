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

Ratings = Annotated[str, typer.Argument(metavar="RATINGS", help=_RATINGS_HELP)]
OptionalRatings = Annotated[str | None, typer.Argument(metavar="[RATINGS]", help=_RATINGS_HELP)]
ItemsOption = Annotated[
    Path | None,
    typer.Option(
        "--items", metavar="FILE", help="Titles, categories and years.", rich_help_panel=_PANEL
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
        help="The header of the user, item, rating, time or type column, or of the items file's "
        "id, title, categories or year. May be repeated.",
        rich_help_panel=_PANEL,
    ),
]


def load_dataset(
    ratings: str | None,
    items: Path | None = None,
    scale: str | None = None,
    like_at: float | None = None,
    columns: list[str] | None = None,
    deployed_scale: Callable[[], Scale | None] = lambda: None,
) -> Dataset:
    from glowplug.contracts.reactions import Scale
    from glowplug.datasets.loading import load, load_catalogue

    mapping = {}
    for column in columns or []:
        name, equals, header = column.partition("=")
        if not equals:
            raise GlowplugError(
                f"write --column as NAME=HEADER, such as user=buyer, not {column!r}"
            )
        mapping[name] = header
    if ratings is None:
        if items is None:
            raise GlowplugError("name a file of RATINGS, or a catalogue with --items FILE")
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
        deployed_scale=deployed_scale,
    )
