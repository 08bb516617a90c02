"""Loads a whole data set into memory."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from glowplug.contracts.reactions import Scale
from glowplug.datasets.dataset import Dataset
from glowplug.datasets.reading import Options, read
from glowplug.datasets.types import Meanings


def load(
    ratings: str | Path | None,
    items: str | Path | None = None,
    *,
    scale: Scale | None = None,
    like_at: float | None = None,
    columns: Mapping[str, str] | None = None,
    types: Mapping[str, str] | None = None,
    event_types: Mapping[str, str] | None = None,
    context: Sequence[str] = (),
    encoding: str | None = None,
    skip_bad_rows: bool = False,
) -> Dataset:
    """Reads and checks all of the input, or raises a `GlowplugError` that names the cause.

    `columns` maps a column's name, such as user or title, to a header, to a position from 1 in a
    file with no header, or to "" to leave it out. `types` maps the file's event types to ours,
    `event_types` says what custom ones act like, and `context` lists the headers of context.
    Skipped rows are written to `NAME.rejects.csv` in the working folder.
    """
    meanings = Meanings(types or {}, event_types or {}, context)
    options = Options(
        columns or {}, meanings, scale, like_at, encoding, Path() if skip_bad_rows else None
    )
    return load_with(ratings, items, options)


def load_with(ratings: str | Path | None, items: str | Path | None, options: Options) -> Dataset:
    with read(ratings, items, options) as reading:
        reading.refuse_bad_rows(are_skipped=options.rejects_folder is not None)
        return next(reading.parts(), reading.dataset)
