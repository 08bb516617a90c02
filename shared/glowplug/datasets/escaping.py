"""Writes users' text into CSV so that no spreadsheet runs it, and so that it reads back whole."""

import msgspec
import polars as pl

_FORMULA = r"^[=+\-@']"
_NUMBER = r"^-\d+(\.\d+)?$"
_FRAGILE = r"^\s|\s$|[\x00-\x08\x0b-\x1f]|\\\"|^\""  # Readers of CSV trim or change these.


def escaped(rows: pl.DataFrame) -> pl.DataFrame:
    """An apostrophe goes in front of a formula, and in front of fragile text as a JSON string."""
    return rows.with_columns(_escaped(cells) for cells in rows if cells.dtype == pl.String)


def unescaped(cells: pl.Series) -> pl.Series:
    encoded = cells.filter(cells.str.starts_with("'\"")).unique().to_list()
    decoded = {text: "'" + msgspec.json.decode(text[1:], type=str) for text in encoded}
    return cells.replace(decoded).str.strip_prefix("'")


def _escaped(cells: pl.Series) -> pl.Expr:
    fragile = cells.filter(cells.str.contains(_FRAGILE)).unique().to_list()
    encoded = {text: _json_string(text) for text in fragile}
    text = pl.col(cells.name)
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return (
        pl.when(text.str.contains(_FRAGILE) | is_formula)
        .then("'" + text.replace(encoded))
        .otherwise(text)
        .alias(cells.name)
    )


def _json_string(text: str) -> str:
    """With no backslash before a quote, which is how another dialect of CSV is told."""
    inner = msgspec.json.encode(text).decode()[1:-1]
    return '"' + inner.replace("\\\\", "\\u005c").replace('\\"', "\\u0022") + '"'
