"""Evaluates filters over the whole catalogue."""

from typing import Any

import numpy as np

from glowplug.catalogue.catalogue import Catalogue
from glowplug.contracts.arrays import Bools
from glowplug.contracts.filters import AnyOf, Test, parse_filter

_OPERATORS = {"lt": np.less, "lte": np.less_equal, "gt": np.greater, "gte": np.greater_equal}
_MIRRORED = {"lt": "gt", "lte": "gte", "gt": "lt", "gte": "lte"}


def matching(catalogue: Catalogue, written: dict[str, Any], now: float) -> Bools:
    """(rows,) as a new array."""
    return _all_of(catalogue, parse_filter(written), now)


def passing(catalogue: Catalogue, test: Test, now: float) -> Bools:
    """A list passes `in` if any member does. `not_in` is the opposite, so no value passes it."""
    field, operator = test.field, test.operator
    values: list[Any] = test.values
    if field == "age_seconds":  # Its column holds `published_at`.
        operator, values = _MIRRORED.get(operator, operator), [now - age for age in values]
    if operator in _OPERATORS:
        return catalogue.column(field).compared(_OPERATORS[operator], values[0])
    if field == "item_id":
        matches = catalogue.mask(catalogue.known_rows(values))
    elif field == "categories":
        matches = catalogue.mask(catalogue.rows_in(set(values)))
    else:
        matches = catalogue.column(field).holding_any(values)
    return matches if operator == "in" else ~matches


def _all_of(catalogue: Catalogue, conditions: list[Test | AnyOf], now: float) -> Bools:
    matches = np.ones(len(catalogue.item_ids), bool)
    for condition in conditions:
        if isinstance(condition, Test):
            matches &= passing(catalogue, condition, now)
        else:
            any_option = np.zeros_like(matches)
            for option in condition.options:
                any_option |= _all_of(catalogue, option, now)
            matches &= any_option
    return matches
