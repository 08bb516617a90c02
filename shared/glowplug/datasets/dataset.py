"""Feedback and a catalogue, as read from files."""

from dataclasses import dataclass

import polars as pl

from glowplug.contracts.items import Item
from glowplug.contracts.reactions import Scale

FEEDBACK_SCHEMA = pl.Schema(
    {
        "user_id": pl.String,
        "item_id": pl.String,
        "type": pl.String,
        "value": pl.Float64,
        "time": pl.Float64,
    }
)


@dataclass(frozen=True)
class Dataset:
    """Rows of feedback in file order, with an item for every item id that they name.

    `type` is a `FeedbackType`; `value` is null except for ratings; `time` is in epoch seconds,
    or null where the file has none.
    """

    feedback: pl.DataFrame
    items: list[Item]
    scale: Scale
