"""A placement's rules with a request's on top, worked out for the catalogue as it is."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from glowplug.catalogue.attributes import members_of, value_of
from glowplug.catalogue.catalogue import Catalogue
from glowplug.catalogue.filters import matching, passing
from glowplug.contracts.arrays import Bools, Floats, Ints
from glowplug.contracts.events import RequestBody
from glowplug.contracts.filters import Filter, Test, Value
from glowplug.contracts.list_rules import Boost


class Boosted(NamedTuple):
    matches: Bools  # (rows,)
    by: float


def eligible_rows(
    catalogue: Catalogue,
    request: RequestBody,
    filters: Iterable[Filter | None],
    taken: Sequence[str],
    now: float,
) -> Bools:
    """(rows,) the catalogue, less whatever the request and its placement rule out."""
    eligible = catalogue.servable(now).copy()
    if request.candidates is not None:
        eligible &= catalogue.mask(catalogue.known_rows(request.candidates))
    if request.categories:
        eligible &= catalogue.mask(catalogue.rows_in(request.categories))
    for written in filters:
        if written:
            eligible &= matching(catalogue, written, now)
    if left_out := [*request.exclude, *request.context_items, *taken]:
        eligible[catalogue.known_rows(left_out)] = False
    return eligible


def boosts_of(catalogue: Catalogue, boosts: Iterable[Boost], now: float) -> list[Boosted]:
    return [Boosted(matching(catalogue, boost.filter, now), boost.by) for boost in boosts]


def log_factors(boosts: Iterable[Boosted], rows: Ints) -> Floats:
    logs: Floats = sum(
        (boost.matches[rows] * np.log(boost.by) for boost in boosts), np.zeros(len(rows))
    )
    return logs


def favoured_by(boost: Boosted) -> Bools:
    return boost.matches if boost.by > 1 else ~boost.matches


class Distinct:
    """Lets through one item for each value of some attributes. An item with none always passes."""

    def __init__(self, catalogue: Catalogue, fields: Iterable[str | None], now: float) -> None:
        self._catalogue, self._now = catalogue, now
        self._used: dict[str, dict[tuple[bool, Value], Value]] = {
            field: {} for field in fields if field
        }

    def __bool__(self) -> bool:
        return bool(self._used)

    def admit(self, item_id: str) -> bool:
        item = self._catalogue.items.get(item_id)
        # To Python, True is 1.
        values = {
            field: {
                (isinstance(value, bool), value): value
                for value in members_of(value_of(item, field))
            }
            for field in self._used
        }
        if any(own.keys() & self._used[field].keys() for field, own in values.items()):
            return False
        for field, own in values.items():
            self._used[field] |= own
        return True

    def rule_out_used(self, eligible: Bools) -> None:
        for field, used in self._used.items():
            if used:
                eligible &= passing(
                    self._catalogue, Test(field, "not_in", list(used.values())), self._now
                )
