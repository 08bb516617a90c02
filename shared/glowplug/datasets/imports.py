"""Cuts a data set into the events that import it."""

from collections.abc import Iterator

import msgspec
import polars as pl

from glowplug.contracts import limits
from glowplug.contracts.events import Import, ImportRow
from glowplug.contracts.fields import Context
from glowplug.datasets.dataset import Dataset
from glowplug.datasets.facts import in_time_order, without_resent

_ROW_OVERHEAD_BYTES = 150
_ESCAPED_BYTES = 6  # The most that JSON can make of one byte.
_BATCH_BYTES = limits.RECORD_BYTES - 200_000  # The rest is for the names of custom types.

_read_context = msgspec.json.Decoder(Context).decode


def import_events(dataset: Dataset) -> Iterator[Import]:
    """Each user's rows in order of time, in batches that fit a Kafka record."""
    rows = in_time_order(without_resent(dataset.feedback))
    equal_rows = ("user_id", "item_id", "type", "time", "undo")
    is_first = pl.struct(equal_rows).is_first_distinct()
    repeat = (
        pl.lit(0) if rows.select(is_first.all()).item() else pl.int_range(pl.len()).over(equal_rows)
    )
    texts = pl.col("item_id", "type", "event_id", "context")
    longest = rows.select(pl.sum_horizontal(texts.str.len_bytes()).max()).item() or 0
    size = max(
        min(limits.BATCH_LENGTH, _BATCH_BYTES // (_ROW_OVERHEAD_BYTES + _ESCAPED_BYTES * longest)),
        1,
    )
    by_user = (
        rows.with_columns(repeat=repeat)
        .group_by("user_id", maintain_order=True)
        .agg(ImportRow.__struct_fields__)
    )
    for user_id, item_ids, types, values, times, ids, contexts, *rest in by_user.iter_rows(
        buffer_size=64
    ):
        contexts = [context and _read_context(context) for context in contexts]
        own = list(
            map(ImportRow, item_ids, types, values, times, ids, contexts, *rest, strict=True)
        )
        custom = {name: dataset.event_types[name] for name in dataset.event_types.keys() & types}
        for start in range(0, len(own), size):
            yield Import(
                user_id=user_id,
                scale=dataset.scale,
                rows=own[start : start + size],
                event_types=custom,
            )
