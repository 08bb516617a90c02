"""Some rows of a file as text, each with its line so that a refusal can point at it."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import polars as pl

from glowplug.contracts.errors import GlowplugError
from glowplug.datasets.columns import plain

LINE = "line"
UNREAD = "unread"  # Why a row could not be split into cells, if so.
EXPORT_MARK = "glowplug_export"  # The first column of our own exports.

# What databases, pandas, R and analytics tools write for a missing value.
_NULLS = ("\\N", "NULL", "NaN", "nan", "NaT", "<NA>", "(not set)")
_WORDLIKE_NULLS = ("null", "None", "NA", "N/A", "n/a", "#N/A")
_MAY_BE_WORDS = ("item", "id", "title")
_QUOTED_LENGTH = 60


class Fault(NamedTuple):
    problem: str  # With `{}` where the cell goes.
    rows: pl.Series  # Their numbers in the table.
    cells: pl.Series

    def messages(self) -> pl.Series:
        quoted = (
            "'"
            + self.cells.fill_null("").str.head(_QUOTED_LENGTH).str.replace_all(r"\p{C}", " ")
            + "'"
        )
        before, is_quoted, after = self.problem.partition("{}")
        return before + (quoted if is_quoted else quoted.str.head(0)) + after


@dataclass
class Table:
    """`cells` has `LINE`, perhaps `UNREAD`, and one text column per position. Empty is null."""

    name: str
    cells: pl.DataFrame
    positions: dict[str, int]
    headers: Sequence[str] = ()
    unit: str = "line"
    faults: list[Fault] = field(default_factory=list)

    @cached_property
    def kept(self) -> pl.Series:
        """The rows that have been neither refused nor left out."""
        return pl.repeat(True, self.cells.height, eager=True)

    @property
    def is_export(self) -> bool:
        """Then each cell is exactly what it says."""
        return EXPORT_MARK in self.headers

    def __contains__(self, column: str) -> bool:
        return column in self.positions

    def __getitem__(self, column: str) -> pl.Series:
        """A column by what it holds; all null if the file has none."""
        return self.at(self.positions.get(column), may_be_words=column in _MAY_BE_WORDS)

    def at(self, position: int | None, may_be_words: bool = False) -> pl.Series:
        if str(position) not in self.cells.columns:
            return pl.repeat(None, self.cells.height, dtype=pl.String, eager=True)
        cells = self.cells[str(position)]
        is_null = cells.is_in(_NULLS if may_be_words else _NULLS + _WORDLIKE_NULLS)
        return cells if self.is_export or not is_null.any() else only(cells, ~is_null)

    def header(self, column: str) -> str:
        return self.headers[self.positions[column]]

    def named(self, header: str) -> pl.Series:
        """A column by its header."""
        spelt = [plain(own) for own in self.headers]
        if plain(header) not in spelt:
            others = ", ".join(map(repr, self.headers))[:300]
            raise GlowplugError(f"{self.name} has no column {header!r} among {others}")
        return self.at(spelt.index(plain(header)), may_be_words=True)

    def unused(self) -> dict[str, int]:
        """The positions of the columns that were not recognised, less pandas's index."""
        return {
            header: position
            for position, header in enumerate(self.headers)
            if header
            and position not in self.positions.values()
            and not header.startswith("Unnamed: ")
        }

    def place(self, row: int) -> str:
        return f"{self.name}, {self.unit} {self.cells[LINE][row]}"

    def refuse(self, cells: str | pl.Series, bad: pl.Series, problem: str) -> None:
        """Notes bad rows, with their cell for the `{}` in `problem`. A row's first fault counts."""
        if (bad := bad.fill_null(False) & self.kept).any():
            quoted = self[cells] if isinstance(cells, str) else cells
            self.faults.append(Fault(problem, bad.arg_true(), quoted.filter(bad)))
            self.leave_out(bad)

    def leave_out(self, rows: pl.Series) -> None:
        self.kept &= ~rows


def only(cells: pl.Series, where: pl.Series) -> pl.Series:
    """Null in the other rows."""
    return pl.select(pl.when(where).then(cells)).to_series()


def note(message: str) -> None:
    """Tells the user how their input was taken. Standard output is kept for results."""
    print(message, file=sys.stderr)
