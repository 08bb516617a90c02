"""Splits CSV, TSV and their like into cells, wherever the header is."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

import polars as pl

from glowplug.contracts.errors import GlowplugError
from glowplug.datasets.columns import Columns
from glowplug.datasets.table import LINE, Table

_SEPARATORS = ("\t", "::", ";", ",", "|", " ")
_HEADER_WITHIN_LINES = 50
_HEAD_CHARACTERS = 2**16
_BATCH_ROWS = 100_000
_UNIT_SEPARATOR = "\x1f"
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+")


def read_delimited(name: str, text: str, columns: Columns) -> Table:
    head = text[:_HEAD_CHARACTERS].split("\n")[:_HEADER_WITHIN_LINES]
    rows = [
        (line, separator, _fields(content, separator))
        for line, content in enumerate(head, start=1)
        for separator in _SEPARATORS
        if re.search(r"\w", content) and not content.startswith(("# ", "sep="))
    ]
    if not rows:
        raise GlowplugError(f"{name} is empty")

    # A title may happen to name a column, so the header is the line that names the most.
    line, separator, headers = max(rows, key=partial(_likeness_to_header, columns))
    if not columns.locate(headers).keys() >= set(columns.required):
        first_line = [row for row in rows if row[0] == rows[0][0]]
        for first, separator, fields in first_line:
            if positions := _positions_without_header(fields, columns):
                cells = split_cells(name, text, separator, len(fields), first_line=first)
                return Table(name, cells, positions, [str(at + 1) for at in range(len(fields))])
    positions = columns.require(name, headers)
    cells = split_cells(name, text, separator, len(headers), first_line=line + 1)
    # Exports that were joined end to end repeat their header.
    repeated = (pl.col(str(at)).eq_missing(headers[at]) for at in positions.values())
    return Table(name, cells.filter(~pl.all_horizontal(repeated)), positions, headers)


def _fields(line: str, separator: str) -> list[str]:
    if separator == "::":
        return line.split(separator)
    line = line.strip() if separator == " " else line
    fields = next(csv.reader([line.rstrip(separator)], delimiter=separator, skipinitialspace=True))
    return [field.strip() for field in fields]


def _likeness_to_header(
    columns: Columns, row: tuple[int, str, list[str]]
) -> tuple[bool, bool, int, int, int]:
    line, separator, fields = row
    found = columns.locate(fields)
    complete = found.keys() >= set(columns.required)
    punctuated = separator != " " and len(fields) > 1
    return complete, punctuated, len(found), -line, len(fields)


def _positions_without_header(fields: Sequence[str], columns: Columns) -> dict[str, int] | None:
    """Positions as the user numbered them, or else user, item, rating and time if they fit."""
    given = {name: header for name, header in columns.given.items() if header}
    if not all(header.isdecimal() and 0 < int(header) <= len(fields) for header in given.values()):
        return None
    numbered = {name: int(header) - 1 for name, header in given.items()}
    if numbered.keys() >= set(columns.required):
        return numbered
    filled = [field for field in fields if field]
    if "user" not in columns.names or not 2 <= len(filled) <= 4:
        return None
    # Two words could as well be a header that we do not know.
    if not all(_NUMBER.fullmatch(field) for field in filled[2:3] or filled):
        return None
    usual = zip(columns.names, range(len(filled)), strict=False)
    return {
        name: position
        for name, position in usual
        if name not in columns.given and position not in numbered.values()
    } | numbered


def split_cells(
    name: str, text: str, separator: str, width: int, *, first_line: int = 1, quoted: bool = True
) -> pl.DataFrame:
    """The `Table.cells` of the rows from `first_line` on, less the blank ones."""
    if quoted and _has_quoted_fields(text, separator, first_line):
        lines = _unquoted_lines(name, text, separator, first_line)
        separator = _UNIT_SEPARATOR
    else:
        lines = pl.scan_lines(text.encode(), name="text", row_index_name=LINE, row_index_offset=1)
        lines = lines.filter(pl.col(LINE) >= first_line)

    content = pl.col("text")
    if separator == " ":
        content = content.str.strip_chars().str.replace_all(r"\s{2,}", " ")
    # One field more than the width holds whatever a row has left over.
    names = [*map(str, range(width)), "rest"]
    fields = content.str.splitn(separator, width + 1).struct.rename_fields(names)
    last = pl.col(names[-2])
    cells = (
        lines.select(LINE, fields.struct.unnest())
        .with_columns(pl.col("rest").str.strip_chars(f"{separator} "), short=last.is_null())
        .with_columns(pl.col(names).str.strip_chars())
        .with_columns(pl.when(pl.col(names) != "").then(pl.col(names)))
        .filter(pl.any_horizontal(pl.col(names).is_not_null()))
        .collect(engine="streaming")
    )
    if too_long := cells.filter(pl.col("rest").is_not_null()).head(1)[LINE].to_list():
        raise GlowplugError(
            f"{name}, line {too_long[0]}: more than the {width} fields expected; "
            "a value that holds the separator needs double quotes around it"
        )
    if too_short := cells.filter("short").head(1)[LINE].to_list():
        raise GlowplugError(f"{name}, line {too_short[0]}: fewer than the {width} fields expected")
    return cells.drop("rest", "short")


def _has_quoted_fields(text: str, separator: str, first_line: int) -> bool:
    """Tab- and pipe-separated files are written both with quoting and without.

    In one without, a quote is a character like any other, and must not join rows.
    """
    if separator == "::" or '"' not in text:
        return False
    if separator not in "\t|":
        return True
    body = text.split("\n", first_line - 1)[-1]
    edge = f"[^{separator}\n]"
    field = re.compile(rf'(?<!{edge}) *"(?:[^"]++|"")*+" *(?!{edge})')
    if '"' in field.sub("", body):
        return False
    joins_rows = any(separator in found and "\n" in found for found in field.findall(body))
    widths = {line.count(separator) for line in body.split("\n") if line}
    return not (joins_rows and len(widths) == 1)


def _unquoted_lines(name: str, text: str, separator: str, first_line: int) -> pl.LazyFrame:
    """Each record with the line that it starts on, its fields joined by `_UNIT_SEPARATOR`."""

    def records() -> Iterator[tuple[int, str]]:
        body = islice(io.StringIO(text), first_line - 1, None)
        reader = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True)
        line = first_line
        try:
            for fields in reader:
                yield line, _UNIT_SEPARATOR.join(fields)
                line = first_line + reader.line_num
        except csv.Error as error:
            raise GlowplugError(f"{name}, line {line}: badly quoted field ({error})") from None

    schema = pl.Schema({LINE: pl.UInt32, "text": pl.String})
    remaining = records()
    batches = [schema.to_frame()]
    while batch := list(islice(remaining, _BATCH_ROWS)):
        batches.append(pl.DataFrame(batch, schema, orient="row"))
    return pl.concat(batches).lazy()
