"""Cuts a data set into the events that import it."""

from collections.abc import Iterator

import polars as pl

from glowplug.contracts import limits
from glowplug.contracts.events import Import, ImportRow
from glowplug.datasets.dataset import Dataset

_ROW_OVERHEAD_BYTES = 100
_ESCAPED_BYTES = 6  # The most that JSON can make of one byte.


def import_events(dataset: Dataset) -> Iterator[Import]:
    """Each user's rows in file order, in batches that fit a Kafka record."""
    longest_id = dataset.feedback.select(pl.col("item_id").str.len_bytes().max()).item() or 0
    row_bytes = _ROW_OVERHEAD_BYTES + _ESCAPED_BYTES * longest_id
    size = min(limits.BATCH_LENGTH, limits.RECORD_BYTES // row_bytes)
    by_user = dataset.feedback.group_by("user_id", maintain_order=True).agg(
        "item_id", "type", "value", "time"
    )
    for user_id, *columns in by_user.iter_rows(buffer_size=64):
        rows = list(map(ImportRow, *columns, strict=True))
        for start in range(0, len(rows), size):
            yield Import(user_id=user_id, scale=dataset.scale, rows=rows[start : start + size])
