"""A file's cells as text, each row with its line so that a refusal can point at it."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from glowplug.contracts.errors import GlowplugError
from glowplug.datasets.columns import plain

LINE = "line"
_QUOTED_LENGTH = 60


@dataclass(frozen=True)
class Table:
    """`cells` has `LINE` and one text column per position. An empty cell is null."""

    name: str
    cells: pl.DataFrame
    positions: dict[str, int]
    headers: Sequence[str] = ()
    unit: str = "line"

    def __contains__(self, column: str) -> bool:
        return column in self.positions

    def __getitem__(self, column: str) -> pl.Series:
        """A column by what it holds; all null if the file has none."""
        if column in self:
            return self.at(self.positions[column])
        return pl.repeat(None, self.cells.height, dtype=pl.String, eager=True)

    def at(self, position: int) -> pl.Series:
        return self.cells[str(position)]

    def header(self, column: str) -> str:
        return self.headers[self.positions[column]]

    def named(self, header: str) -> pl.Series:
        """A column by its header."""
        spelt = [plain(own) for own in self.headers]
        if plain(header) not in spelt:
            others = ", ".join(map(repr, self.headers))[:300]
            raise GlowplugError(f"{self.name} has no column {header!r} among {others}")
        return self.at(spelt.index(plain(header)))

    def unused(self) -> dict[str, pl.Series]:
        """The columns that were not recognised, by header."""
        return {
            header: self.at(position)
            for position, header in enumerate(self.headers)
            if header and position not in self.positions.values()
        }

    def fault(self, row: int, problem: str) -> GlowplugError:
        return GlowplugError(f"{self.name}, {self.unit} {self.cells[LINE][row]}: {problem}")

    def refuse(self, column: str, bad: pl.Series, problem: str) -> None:
        """Raises for the first bad row, with its cell in place of the `{}` in `problem`."""
        if bad.any():
            row = bad.arg_true()[0]
            cell = self[column][row] or ""
            raise self.fault(row, problem.replace("{}", repr(cell[:_QUOTED_LENGTH])))


def note(message: str) -> None:
    """Tells the user how their input was taken. Standard output is kept for results."""
    print(message, file=sys.stderr)
