"""Turns a table into checked items."""

import re
from contextlib import suppress
from typing import NamedTuple

import msgspec
import polars as pl

from glowplug.contracts import limits
from glowplug.contracts.fields import MILLISECONDS_FROM
from glowplug.contracts.items import Item
from glowplug.datasets.table import Table
from glowplug.datasets.values import as_numbers, read_flags, read_ids, read_times

_NO_CATEGORY = ("", "unknown", "(no genres listed)")
_NUMBER = r"^-?(0|[1-9]\d{0,17})(\.\d+|,\d{1,2})?$"
_YEAR = re.compile(r"(?<!\d)\d{4}(?!\d)")
_YEAR_IN_TITLE = re.compile(r"\((\d{4})\)")


class Listing(NamedTuple):
    items: list[Item]
    fields: tuple[str, ...]  # The items' fields that the file has columns for,
    attributes: tuple[str, ...]  # and its other columns.


def read_items(table: Table) -> Listing:
    items: dict[str, Item] = {}
    others = table.unused()
    columns = (
        *(read_ids(table, "id"), table["title"], table["categories"], table["year"]),
        table["description"].str.head(limits.DESCRIPTION_LENGTH),
        read_flags(table, "available"),
        *(read_times(table, name, MILLISECONDS_FROM) for name in ("published_at", "expires_at")),
        *map(_attribute_values, others.values()),
    )
    for row, cells in enumerate(zip(*columns, strict=True)):
        (
            item_id,
            title,
            categories,
            date,
            description,
            available,
            published_at,
            expires_at,
            *rest,
        ) = cells
        try:
            fields = {
                "item_id": item_id,
                "title": title or "",
                "categories": _categories(categories or ""),
                "year": _year(date, title or ""),
                "description": description or "",
                "available": available is not False,
                "published_at": published_at,
                "expires_at": expires_at,
                "attributes": {
                    name: value
                    for name, value in zip(others, rest, strict=True)
                    if value is not None
                },
            }
            item = msgspec.convert(fields, Item)
        except (ValueError, msgspec.DecodeError) as error:
            raise table.fault(row, str(error)) from None
        if items.setdefault(item_id, item) != item:
            raise table.fault(row, f"the item {item_id!r} was listed before with other details")
    named = tuple(name for name in table.positions if name in Item.__struct_fields__)
    return Listing(list(items.values()), named, tuple(others))


def _attribute_values(cells: pl.Series) -> list[object]:
    """Numbers, booleans or JSON lists if the whole column is. Codes such as 007 stay text."""
    filled = cells.drop_nulls()
    if filled.str.contains(_NUMBER).all():
        whole = cells.cast(pl.Int64, strict=False)
        return (whole if whole.null_count() == cells.null_count() else as_numbers(cells)).to_list()
    if filled.str.to_lowercase().is_in(["true", "false"]).all():
        return (cells.str.to_lowercase() == "true").to_list()
    if filled.str.contains(r'^\[(".*")?\]$').all():
        with suppress(msgspec.DecodeError):
            return [cell and msgspec.json.decode(cell, type=list[str]) for cell in cells]
    return cells.str.head(limits.TITLE_LENGTH).to_list()


def _categories(cell: str) -> list[str]:
    if cell.startswith(('["', "[]")):
        names = msgspec.json.decode(cell, type=list[str])
    else:
        names = re.split(r"[|;]", cell)
    return [name for name in dict.fromkeys(map(str.strip, names)) if name not in _NO_CATEGORY]


def _year(date: str | None, title: str) -> int | None:
    years = _YEAR.findall(date or "") or _YEAR_IN_TITLE.findall(title)[-1:]
    if not years and re.search(r"[1-9]", date or ""):
        raise ValueError(f"{date!r} holds no four-digit year")
    return int(years[0]) if years else None
