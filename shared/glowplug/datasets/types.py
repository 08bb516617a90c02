"""Reads the type of each row's event."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from glowplug.config.event_types import EVENT_TYPES, event_type
from glowplug.contracts.errors import GlowplugError
from glowplug.datasets.table import Table

EVERY_ROW = "*"


@dataclass(frozen=True)
class Meanings:
    """What the user has said about the rows of a file."""

    types: Mapping[str, str] = field(default_factory=dict)  # From the file's names to ours.
    event_types: Mapping[str, str] = field(default_factory=dict)  # What custom types act like.
    context: Sequence[str] = ()  # The headers of the columns that are context.

    def __post_init__(self) -> None:
        for theirs, ours in self.types.items():
            if ours not in self.known:
                raise GlowplugError(
                    f"in --type {theirs}={ours}, the second must be one of {', '.join(self.known)}"
                )

    @property
    def known(self) -> list[str]:
        return [*EVENT_TYPES, *self.event_types]

    def types_with(self, value: str) -> list[str]:
        return [name for name in self.known if event_type(name, self.event_types).value == value]


def read_types(table: Table, meanings: Meanings) -> pl.Series:
    """Names match in any case. With `*`, a row that matches no other `--type` gets that one."""
    given = {theirs.lower(): ours for theirs, ours in meanings.types.items()}
    untyped = given.pop(EVERY_ROW, None)
    if "type" not in table:
        untyped = untyped or ("rating" if "rating" in table else "like")
        return pl.repeat(untyped, table.cells.height, eager=True)
    names = given if untyped else {name.lower(): name for name in meanings.known} | given
    cells = table["type"].str.strip_chars().str.to_lowercase()
    types = cells.replace_strict(names, default=untyped, return_dtype=pl.String)
    is_bare_rating = types.is_null() & cells.is_null() & table["rating"].is_not_null()
    types = pl.select(pl.when(is_bare_rating).then(pl.lit("rating")).otherwise(types)).to_series()
    table.refuse(
        "type",
        types.is_null(),
        f"the event type {{}} is not one of {', '.join(meanings.known)}; say which it is like, "
        "as in --type {}=view",
    )
    return types
