"""Compares a file's items with a deployment's, and works out the records to send.

Whatever the file has no column for stays as it is. A sync sends patches, so that it can run while
the app patches other fields.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from glowplug.contracts.errors import GlowplugError
from glowplug.contracts.items import Item, Patch
from glowplug.datasets.dataset import Dataset

_BLANK = Item(item_id="blank")
_KINDS = {int: "numbers", float: "numbers", bool: "booleans", str: "text", list: "lists"}
_PLAIN_VALUE = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?|true|false", re.IGNORECASE)


@dataclass
class Changes:
    records: list[Item | Patch] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)

    def add(self, kind: str, record: Item | Patch) -> None:
        self.records.append(record)
        self.counts[kind] += 1


def import_changes(dataset: Dataset, known: Mapping[str, Item], update: bool) -> Changes:
    """Creates missing items and fills in bare ones. A row with no details blanks nothing."""
    changes = Changes()
    for item in dataset.items:
        present = known.get(item.item_id)
        if present is None:
            changes.add("new", item)
        elif present.deleted or not _patch(dataset, item, _BLANK):
            continue
        elif _is_bare(present) and not update:
            if patch := _patch(dataset, item, _BLANK, unless_set_in=present):
                changes.add("changed", patch.applied_to(present))
        elif patch := _patch(dataset, item, present):
            if update:
                changes.add("changed", patch.applied_to(present))
            else:
                changes.counts["left"] += 1
    return changes


def sync_changes(
    dataset: Dataset,
    known: Mapping[str, Item],
    now: float,
    force: bool,
    skipped: Collection[str] = (),
) -> Changes:
    """Makes the catalogue match the file. Only what a sync has retired does a sync restore."""
    if not force:
        _refuse_other_kinds(dataset, known.values())
    changes = Changes()
    for item in dataset.items:
        present = known.get(item.item_id)
        if present is None:
            changes.add("new", replace(item, added_at=now if known else 0.0))
        elif present.deleted:
            changes.counts["deleted before, and left out"] += 1
        elif present.retired:
            details = _patch(dataset, item, present) or Patch(item_id=item.item_id)
            changes.add("restored", replace(details, available=item.available))
        elif patch := _patch(dataset, item, present):
            changes.add("changed", patch)
    listed = {item.item_id for item in dataset.items}.union(skipped)  # A bad row is no absence.
    available = [item.item_id for item in known.values() if item.available and not item.deleted]
    absent = [item_id for item_id in available if item_id not in listed]
    if 2 * len(absent) > len(available) and not force:
        raise GlowplugError(
            f"this file would retire {len(absent):,} of the {len(available):,} available items, "
            f"such as {absent[0]!r}, so nothing was changed; if it is complete, pass --force"
        )
    for item_id in absent:
        changes.add("retired", Patch(item_id=item_id, available=False, retired=True))
    return changes


def _refuse_other_kinds(dataset: Dataset, known: Collection[Item]) -> None:
    """One odd cell makes a column of prices text, which no filter on a price would match."""
    for name in dataset.item_attributes:
        before, after = (
            next(
                (_KINDS[type(item.attributes[name])] for item in items if name in item.attributes),
                None,
            )
            for items in (known, dataset.items)
        )
        if before and after and before != after:
            values = {
                item.item_id: str(item.attributes[name])
                for item in dataset.items
                if name in item.attributes
            }
            odd = next(
                (i for i, value in values.items() if not _PLAIN_VALUE.fullmatch(value)),
                next(iter(values)),
            )
            raise GlowplugError(
                f"the attribute {name!r} holds {before}, but in this file {after}, such as "
                f"{values[odd][:60]!r} for {odd!r}; nothing was changed. To change it, pass --force"
            )


def _is_bare(item: Item) -> bool:
    return not (item.title or item.categories or item.year)


def _patch(
    dataset: Dataset, item: Item, present: Item, unless_set_in: Item = _BLANK
) -> Patch | None:
    """Of the file's columns in which `item` differs from `present`."""
    has_year_in_title = item.year and item.title != present.title
    names = (*dataset.item_fields, "year") if has_year_in_title else dataset.item_fields
    fields: dict[str, Any] = {
        name: getattr(item, name)
        for name in names
        if getattr(item, name) != getattr(present, name)
        and getattr(unless_set_in, name) == getattr(_BLANK, name)
    }
    attributes = {
        name: item.attributes.get(name)
        for name in dataset.item_attributes
        if _differ(item.attributes.get(name), present.attributes.get(name))
        and name not in unless_set_in.attributes
    }
    return (
        Patch(item_id=item.item_id, attributes=attributes, **fields)
        if fields or attributes
        else None
    )


def _differ(one: object, other: object) -> bool:
    return one != other or isinstance(one, bool) != isinstance(other, bool)
