"""Turns a table into checked items."""

import re

import msgspec

from glowplug.contracts.items import Item
from glowplug.datasets.table import Table
from glowplug.datasets.values import read_ids

_NO_CATEGORY = ("", "unknown", "(no genres listed)")
_YEAR = re.compile(r"(?<!\d)\d{4}(?!\d)")
_YEAR_IN_TITLE = re.compile(r"\((\d{4})\)")


def read_items(table: Table) -> list[Item]:
    items: dict[str, Item] = {}
    columns = (read_ids(table, "id"), table["title"], table["categories"], table["year"])
    for row, (item_id, title, categories, date) in enumerate(zip(*columns, strict=True)):
        try:
            fields = {
                "item_id": item_id,
                "title": title or "",
                "categories": _categories(categories or ""),
                "year": _year(date, title or ""),
            }
            item = msgspec.convert(fields, Item)
        except (ValueError, msgspec.DecodeError) as error:
            raise table.fault(row, str(error)) from None
        if items.setdefault(item_id, item) != item:
            raise table.fault(row, f"the item {item_id!r} was listed before with other details")
    return list(items.values())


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
