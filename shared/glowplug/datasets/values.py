"""Reads ids, numbers and times from a table's cells."""

import time
from datetime import datetime

import polars as pl

from glowplug.contracts import limits
from glowplug.contracts.fields import MILLISECONDS_FROM, epoch_seconds
from glowplug.datasets.table import Table

# How a spreadsheet writes a long number back, with most of its digits lost.
_ROUNDED = r"^\d([.,]\d+)?E\+\d\d$"
_ROUNDED_PROBLEM = "{} was rounded by a spreadsheet; export that column as text"
_DAY_OR_MONTH_FIRST = r"^\d{1,2}[-/.]\d{1,2}[-/.]\d{2,4}\b"
# A date with no dashes, perhaps with its time of day, and perhaps written out as a float.
_COMPACT = r"^(\d{8})(\d{4}|\d{6})?(?:\.0+)?$"
_STARTS_AS_A_DATE = r"^(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d"
# As a spreadsheet counts days these are 1990 to 2050; as epoch seconds, one morning in 1970.
_DAY_NUMBERS = (32_874, 54_789)
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_TIME_SPELLINGS = "write times as ISO 8601 (2022-04-03 or 2022-04-03T10:00:00Z) or epoch seconds"


def read_ids(table: Table, column: str) -> pl.Series:
    ids = table[column]
    called = "the user id" if column == "user" else "the item id"
    table.refuse(column, ids.is_null(), f"{called} is missing")
    refuse_unfit_ids(table, column, called)
    return ids


def refuse_unfit_ids(table: Table, column: str, called: str) -> None:
    table.refuse(
        column,
        table[column].str.len_chars() > limits.ID_LENGTH,
        f"{called} {{}} is longer than {limits.ID_LENGTH} characters",
    )
    table.refuse(column, table[column].str.contains(_ROUNDED), f"{called} {_ROUNDED_PROBLEM}")


def as_numbers(cells: pl.Series) -> pl.Series:
    """Finite numbers, with a decimal point or comma. Any other cell becomes null."""
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() > cells.null_count():
        numbers = cells.str.replace_many([",", "−"], [".", "-"]).cast(pl.Float64, strict=False)
    return pl.select(pl.when(numbers.is_finite()).then(numbers)).to_series()


def read_times(table: Table, column: str = "time", latest: float | None = None) -> pl.Series:
    """Epoch seconds from seconds, milliseconds or ISO 8601. A time with no zone is UTC."""
    cells = table[column]
    table.refuse(column, cells.str.contains(_ROUNDED), f"the time {_ROUNDED_PROBLEM}")
    cells = _with_compact_dates_spelt_out(cells)
    # A point, but not a comma, so that `1,650` is not taken for a fraction.
    numbers = cells.cast(pl.Float64, strict=False).fill_nan(None)
    if (day_numbers := numbers.is_between(*_DAY_NUMBERS)).all():
        table.refuse(column, day_numbers, f"{{}} is a spreadsheet's day number; {_TIME_SPELLINGS}")
    seconds = (numbers / 1000).zip_with((numbers >= MILLISECONDS_FROM).fill_null(False), numbers)

    dates = cells.filter(seconds.is_null()).drop_nulls().unique()
    if len(dates):
        table.refuse(
            column,
            cells.str.contains(_DAY_OR_MONTH_FIRST),
            f"the date {{}} has its year last, which leaves day and month ambiguous; "
            f"{_TIME_SPELLINGS}",
        )
        parsed = pl.Series([_iso_seconds(date) for date in dates], dtype=pl.Float64)
        seconds = seconds.fill_null(cells.replace_strict(dates, parsed, default=None))
    unread = cells.is_not_null() & seconds.is_null()
    table.refuse(column, unread, f"{{}} is not a time; {_TIME_SPELLINGS}")
    table.refuse(column, seconds < 0, "the time {} is before 1970")
    table.refuse(
        column,
        seconds > (latest or time.time() + limits.CLOCK_SKEW_SECONDS),
        "the time {} is in the future; numbers are read as epoch seconds or milliseconds",
    )
    return seconds


def _with_compact_dates_spelt_out(cells: pl.Series) -> pl.Series:
    """Numbers such as 20240131 are dates, unless most of that length are not: then they count."""
    compact = cells.filter(cells.str.contains(_COMPACT))
    if 2 * compact.str.contains(_STARTS_AS_A_DATE).sum() <= len(compact):
        return cells
    return cells.str.replace(_COMPACT, "${1}T${2}").str.replace("T$", "T00")


def _iso_seconds(text: str) -> float | None:
    try:
        return epoch_seconds(datetime.fromisoformat(text.replace("/", "-").removesuffix(" UTC")))
    except ValueError:
        return None


def read_flags(table: Table, column: str) -> pl.Series:
    """Null where the cell is blank."""
    flags = (
        table[column]
        .str.to_lowercase()
        .replace_strict(_FLAGS, default=None, return_dtype=pl.Boolean)
    )
    table.refuse(
        column,
        flags.is_null() & table[column].is_not_null(),
        f"`{column}` is {{}}, not true or false",
    )
    return flags
