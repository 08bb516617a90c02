"""Opens an export, in any of the formats read, as a table."""

import io
import zipfile
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from glowplug.contracts.errors import GlowplugError
from glowplug.datasets.columns import Columns
from glowplug.datasets.delimited import read_delimited
from glowplug.datasets.table import LINE, Table

File = Path | zipfile.Path

_PARQUET_SUFFIXES = (".parquet", ".pq")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_UNREAD_SUFFIXES = (".xls", ".xlsx", ".ods", ".numbers", ".gz", ".bz2", ".xz", ".zst")


def read_table(file: File, columns: Columns) -> Table:
    suffix = file.suffix.lower()
    if suffix in _UNREAD_SUFFIXES:
        raise GlowplugError(f"{file.name}: {suffix} files are not read; save it as plain CSV")
    if suffix in _PARQUET_SUFFIXES:
        return _read_parquet(file, columns)
    text = read_text(file)
    if suffix in _JSON_SUFFIXES or text[:1000].lstrip().startswith('{"'):
        return _read_json_lines(file.name, text, columns)
    return read_delimited(file.name, text, columns)


def read_text(file: File, encoding: str = "utf-8-sig") -> str:
    try:
        return file.read_text(encoding=encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise GlowplugError(
            f"{file.name}, line {line}: not UTF-8 text; save the file as UTF-8 "
            '(in a spreadsheet, "CSV UTF-8")'
        ) from None


def _read_json_lines(name: str, text: str, columns: Columns) -> Table:
    decoder = msgspec.json.Decoder(dict[str, Any])
    records = {}
    for line, content in enumerate(io.StringIO(text), start=1):
        try:
            if not content.isspace():
                records[line] = decoder.decode(content)
        except msgspec.DecodeError as error:
            raise GlowplugError(
                f"{name}, line {line}: JSON Lines needs one whole object on each line ({error})"
            ) from None
    if not records:
        raise GlowplugError(f"{name} is empty")
    headers = list({key: None for record in records.values() for key in record})
    cells = pl.DataFrame({LINE: list(records)}).with_columns(
        pl.Series(str(at), [_as_text(record.get(key)) for record in records.values()], pl.String)
        for at, key in enumerate(headers)
    )
    return Table(name, cells, columns.require(name, headers), headers)


def _as_text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value or None
    return msgspec.json.encode(value).decode()


def _read_parquet(file: File, columns: Columns) -> Table:
    try:
        frame = pl.read_parquet(file.read_bytes())
    except pl.exceptions.PolarsError as error:
        raise GlowplugError(f"{file.name} is not a readable Parquet file ({error})") from None
    positions = columns.require(file.name, frame.columns)
    cells = pl.DataFrame([_text_column(cells).alias(str(at)) for at, cells in enumerate(frame)])
    return Table(file.name, cells.with_row_index(LINE, 1), positions, frame.columns, unit="row")


def _text_column(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration):
        return pl.Series([_as_text(value) for value in cells.to_list()], dtype=pl.String)
    if cells.dtype == pl.Datetime:
        cells = cells.dt.epoch("ms") / 1000
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
    return cells.cast(pl.String).replace("", None)
