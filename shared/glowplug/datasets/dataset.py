"""Feedback and a catalogue, as read from files."""

from dataclasses import dataclass, field

import polars as pl

from glowplug.contracts.items import Item
from glowplug.contracts.reactions import Scale

FEEDBACK_SCHEMA = pl.Schema(
    {
        "user_id": pl.String,
        "item_id": pl.String,
        "type": pl.String,
        "value": pl.Float64,  # A rating, or money.
        "time": pl.Float64,  # Epoch seconds.
        "event_id": pl.String,
        "context": pl.String,  # A JSON object.
        "undo": pl.Boolean,
    }
)


@dataclass
class Dataset:
    """Rows of `FEEDBACK_SCHEMA` in file order, with an item for every item id that they name.

    The columns from `value` on may be null, or left out.
    """

    feedback: pl.DataFrame
    items: list[Item]
    scale: Scale
    event_types: dict[str, str] = field(default_factory=dict)  # What each custom type acts like.
    unlisted: frozenset[str] = frozenset()  # The items that only the feedback names.
    # What the items file has columns for. It says nothing about the rest.
    item_fields: tuple[str, ...] = ("title", "categories", "year")
    item_attributes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        whole = self.feedback.match_to_schema(FEEDBACK_SCHEMA, missing_columns="insert")
        self.feedback = whole.with_columns(pl.col("undo").fill_null(False))
