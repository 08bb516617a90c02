"""Loads a data set from a file, a folder, a zip or a MovieLens name."""

import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import polars as pl

from glowplug.contracts.errors import GlowplugError
from glowplug.contracts.items import Item
from glowplug.contracts.reactions import Scale
from glowplug.datasets import download, movielens
from glowplug.datasets.catalogue import Listing, read_items
from glowplug.datasets.columns import FEEDBACK_COLUMNS, ITEM_COLUMNS, Columns
from glowplug.datasets.dataset import FEEDBACK_SCHEMA, Dataset
from glowplug.datasets.feedback import read_feedback, refuse_overlooked_verdicts
from glowplug.datasets.files import File, read_table
from glowplug.datasets.table import Table, note
from glowplug.datasets.types import EVERY_ROW, Meanings


def load(
    ratings: str | Path,
    items: str | Path | None = None,
    *,
    scale: Scale | None = None,
    like_at: float | None = None,
    columns: Mapping[str, str] | None = None,
    types: Mapping[str, str] | None = None,
    event_types: Mapping[str, str] | None = None,
    context: Sequence[str] = (),
    deployed_scale: Callable[[], Scale | None] = lambda: None,
) -> Dataset:
    """Reads and checks all of the input, or raises a `GlowplugError` that names the cause.

    `columns` maps a column's name, such as user or title, to a header, to a position from 1 in a
    file with no header, or to "" to leave it out. `types` maps the file's event types to ours,
    `event_types` says what custom ones act like, and `context` lists the headers of context.
    `deployed_scale` is asked before any scale is guessed.
    """
    mapping, meanings = columns or {}, Meanings(types or {}, event_types or {}, context)
    with _naming_faults(ratings), _opened(ratings) as ratings_file:
        table = _feedback_table(ratings_file, mapping, meanings)
        items_beside, known_scale = movielens.companions(ratings_file, table)
        feedback, scale = read_feedback(table, meanings, scale or known_scale, deployed_scale)
        item_columns = replace(ITEM_COLUMNS, likeliest={"id": table.header("item")})
        items_file = Path(items).expanduser() if items else items_beside
        listing, unlisted = _catalogue(items_file, item_columns.mapped(mapping), feedback)
    if like_at is not None:
        try:
            scale = Scale(scale.low, scale.high, like_at)
        except ValueError as error:
            raise GlowplugError(str(error)) from None
    return Dataset(
        feedback,
        listing.items + unlisted,
        scale,
        dict(meanings.event_types),
        frozenset(item.item_id for item in unlisted),
        listing.fields,
        listing.attributes,
    )


def load_catalogue(items: Path, columns: Mapping[str, str]) -> Dataset:
    """A data set with no feedback."""
    with _naming_faults(items):
        listed, fields, attributes = _listed_items(items, ITEM_COLUMNS.mapped(columns))
    return Dataset(
        FEEDBACK_SCHEMA.to_frame(), listed, Scale(), item_fields=fields, item_attributes=attributes
    )


@contextmanager
def _naming_faults(source: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise GlowplugError(f"{error.filename or source}: {error.strerror or error}") from None
    except (zipfile.BadZipFile, zlib.error) as error:
        raise GlowplugError(f"{source} is not a readable zip file ({error})") from None


@contextmanager
def _opened(ratings: str | Path) -> Iterator[File]:
    path = Path(ratings).expanduser()
    if not path.exists():
        if str(ratings) not in download.RELEASES:
            raise GlowplugError(
                f"{ratings} is neither a file nor a MovieLens name ({', '.join(download.RELEASES)})"
            )
        path = download.fetch(str(ratings))
    if path.is_dir():
        yield _ratings_among([*path.glob("*")], path)
    elif path.suffix.lower() in (".zip", ".whl"):
        with zipfile.ZipFile(path) as archive:
            yield _ratings_among([zipfile.Path(archive, name) for name in archive.namelist()], path)
    else:
        yield path


def _ratings_among(files: list[File], container: Path) -> File:
    found = [file for file in files if movielens.is_ratings_file(file.name)]
    if len(found) != 1:
        raise GlowplugError(
            f"{container} should hold one ratings file (u.data, ratings.dat or ratings.csv) "
            f"but has {len(found)}; name the file itself"
        )
    return found[0]


def _feedback_table(file: File, mapping: Mapping[str, str], meanings: Meanings) -> Table:
    columns = FEEDBACK_COLUMNS.mapped(mapping)
    table = read_table(file, columns)
    if not (EVERY_ROW in meanings.types or {"rating", "type"} & {*table.positions, *columns.given}):
        refuse_overlooked_verdicts(table)
        note(
            f"{table.name} has no rating or event type column, so every row counts as a like, "
            "whose item is never served to that user again; for views, pass --type '*=view'"
        )
    if "time" not in table and "time" not in columns.given and table.unused():
        note(f"{table.name}: no time column was recognised; name one with --column time=HEADER")
    return table


def _listed_items(file: File, columns: Columns) -> Listing:
    table = movielens.read_own_items(file) or read_table(file, columns)
    for name in ("title", "categories"):
        if name not in table and name not in columns.given and table.unused():
            others = ", ".join(map(repr, table.unused()))[:300]
            note(
                f"{table.name}: no {name} column was recognised among {others}; "
                f"name one with --column {name}=HEADER"
            )
    return read_items(table)


def _catalogue(
    file: File | None, columns: Columns, feedback: pl.DataFrame
) -> tuple[Listing, list[Item]]:
    """The file's items, and a bare one for each other id that has feedback."""
    listing = _listed_items(file, columns) if file else Listing([], (), ())
    known = {item.item_id for item in listing.items}
    mentioned = feedback["item_id"].unique(maintain_order=True)
    unlisted = [Item(item_id=item_id) for item_id in mentioned if item_id not in known]
    if file and len(unlisted) == len(mentioned):
        raise GlowplugError(
            f"{file.name} lists none of the items with feedback, such as {mentioned[0]!r}; "
            "if its ids are in another column, name it with --column id=HEADER"
        )
    if file and unlisted:
        note(
            f"{file.name} lacks {len(unlisted):,} of the {len(mentioned):,} items with feedback, "
            f"such as {unlisted[0].item_id!r}; they get no title or categories"
        )
    return listing, unlisted
