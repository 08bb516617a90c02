"""Counts the bad rows of an input by kind, and writes them to a file if they are to be skipped."""

from collections import Counter
from pathlib import Path

import polars as pl

from glowplug.contracts.errors import GlowplugError
from glowplug.datasets.escaping import escaped
from glowplug.datasets.table import LINE, Table

_MOST_NAMED = 10
_MOST_KINDS = 1_000


class Rejects:
    def __init__(self, file: Path | None) -> None:
        self.file = file
        self.count = 0
        self.item_ids: set[str] = set()  # Of an items file's bad rows.
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def take(self, table: Table) -> None:
        for fault in table.faults:
            self.item_ids.update(table["id"][fault.rows].drop_nulls())
            if fault.problem not in self._examples and len(self._examples) < _MOST_KINDS:
                self._examples[fault.problem] = (
                    f"{table.place(fault.rows[0])}: {fault.messages()[0]}"
                )
            if fault.problem in self._examples:
                self._counts[fault.problem] += len(fault.rows)
        if table.faults and self.file:
            self._write(table, self.file)
        self.count += sum(len(fault.rows) for fault in table.faults)

    def kinds(self) -> list[str]:
        """Each with its first row, the commonest first."""
        commonest = self._counts.most_common(_MOST_NAMED)
        kinds = [f"{self._examples[problem]} ({_rows(count)})" for problem, count in commonest]
        others = self.count - sum(count for _, count in commonest)
        return kinds + ([f"other faults ({_rows(others)})"] if others else [])

    def refusal(self, advice: str) -> GlowplugError:
        return GlowplugError(". ".join([*self.kinds(), advice]))

    def _write(self, table: Table, path: Path) -> None:
        rows = pl.concat(
            table.cells[fault.rows].with_columns(problem=fault.messages()) for fault in table.faults
        )
        own = (
            pl.col(str(at)) if str(at) in rows.columns else pl.lit(None, pl.String).alias(str(at))
            for at in range(len(table.headers))
        )
        rows = rows.sort(LINE).select(
            *own, pl.lit(table.name).alias("file"), pl.col(LINE).cast(pl.String), "problem"
        )
        if not self.count:
            headers = [*table.headers, "rejected_from", "rejected_line", "rejected_because"]
            rows = pl.DataFrame([headers], rows.schema, orient="row").vstack(rows)
        with path.open("ab" if self.count else "wb") as file:
            escaped(rows).write_csv(file, include_header=False, quote_style="non_numeric")


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count > 1)}"
