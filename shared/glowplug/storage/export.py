"""Writes the events and the catalogue in a form that an import reads back."""

from collections.abc import Collection, Iterable, Iterator
from itertools import batched, chain
from pathlib import Path

import polars as pl
from polars.io.plugins import register_io_source

from glowplug.contracts import wire
from glowplug.contracts.items import Item
from glowplug.contracts.reactions import RATINGS, Scale
from glowplug.datasets.escaping import escaped
from glowplug.datasets.table import EXPORT_MARK
from glowplug.storage.archive import Archive
from glowplug.storage.catalogue_log import item_rows

_COLUMNS = ("user_id", "item_id", "type", "value", "time", "event_id", "context")
_ITEMS_AT_A_TIME = 50_000


def export_events(archive: Archive, scale: Scale, path: Path) -> int:
    """Each rating is put on this scale, in case it has changed since."""
    is_rating = pl.col("reaction").is_in(list(RATINGS))
    shift = min(scale.low, 0.0)
    rescaled = (
        (pl.col("reward").cast(pl.Float64) * (scale.high - shift) + shift)
        .round(4)
        .clip(scale.low, scale.high)
    )
    is_moved = is_rating & ((pl.col("value") - rescaled).abs() > 1e-3).fill_null(True)
    frames = (
        rows.with_columns(
            pl.when(is_moved).then(rescaled).otherwise("value").alias("value")
        ).select(*_COLUMNS, scale=pl.when(is_rating).then(pl.lit(wire.encode(scale).decode())))
        for rows in archive.event_frames([*_COLUMNS, "reaction", "reward"])
    )
    return _write(frames, path)


def export_items(items: Collection[Item], path: Path) -> int:
    def rows_of(some: Collection[Item]) -> pl.DataFrame:
        categories = [wire.encode(item.categories).decode() for item in some]
        return item_rows(some).with_columns(categories=pl.Series(categories, dtype=pl.String))

    return _write(map(rows_of, [(), *batched(items, _ITEMS_AT_A_TIME, strict=False)]), path)


def _write(frames: Iterable[pl.DataFrame], path: Path) -> int:
    """The file appears once it is whole. There must be a first frame, for the header."""
    is_csv, count = path.suffix == ".csv", 0
    marked = (rows.select(pl.lit(1).alias(EXPORT_MARK), pl.all()) for rows in frames)
    first = next(marked)

    def source(*_: object) -> Iterator[pl.DataFrame]:
        nonlocal count
        for rows in chain([first], marked):
            count += rows.height
            yield escaped(rows) if is_csv else rows

    unfinished = path.with_name(f".{path.name}")
    rows = register_io_source(source, schema=first.schema)
    if is_csv:
        rows.sink_csv(unfinished, quote_style="non_numeric")
    else:
        rows.sink_parquet(unfinished)
    unfinished.replace(path)
    return count
