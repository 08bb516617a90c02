"""A filter as apps write it, and as the tree that is evaluated. `docs/rules.md` has the grammar."""

from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple

from msgspec import Meta

from glowplug.contracts import limits

Filter = Annotated[
    dict[str, Any],
    Meta(
        description='Such as `{"brand": "acme", "price": {"lte": 20}}`.',
        extra_json_schema={"additionalProperties": True},
    ),
]
Value = str | int | float | bool

COMPARISONS = ("lt", "lte", "gt", "gte")
_MEMBERSHIPS = {"eq": "in", "ne": "not_in", "in": "in", "not_in": "not_in"}
_TEXT_FIELDS = ("item_id", "categories")
_NUMBER_FIELDS = ("year", "age_seconds")


class Test(NamedTuple):
    field: str
    operator: str  # `in`, `not_in` or a comparison, which has one value.
    values: list[Value]


class AnyOf(NamedTuple):
    options: list[list[Test | AnyOf]]


def parse_filter(written: dict[str, Any]) -> list[Test | AnyOf]:
    """What must all hold. A ValueError names the part that is wrong."""
    return _all_of(written, "filter", 1, iter(range(limits.FILTER_TESTS)))


def _all_of(written: object, path: str, depth: int, room: Iterator[int]) -> list[Test | AnyOf]:
    if not isinstance(written, dict):
        raise ValueError(f"`{path}` must be an object")
    if depth > limits.FILTER_DEPTH:
        raise ValueError(f"`{path}` is nested more than {limits.FILTER_DEPTH} deep")
    conditions: list[Test | AnyOf] = []
    for field, wanted in written.items():
        at = f"{path}.{field[: limits.ID_LENGTH]}"
        if field != "any":
            tests = wanted if isinstance(wanted, dict) else {"eq": wanted}
            if not tests:
                raise ValueError(f"`{at}` has no test")
            for name, operand in tests.items():
                _take(room)
                conditions.append(
                    _test(field, name, operand, f"{at}.{name}" if tests is wanted else at)
                )
        elif isinstance(wanted, list):
            _take(room, max(len(wanted), 1))
            conditions.append(
                AnyOf([_all_of(one, f"{at}.{n}", depth + 1, room) for n, one in enumerate(wanted)])
            )
        else:
            raise ValueError(f"`{at}` must be an array of filters")
    return conditions


def _take(room: Iterator[int], count: int = 1) -> None:
    if any(next(room, None) is None for _ in range(count)):
        raise ValueError(f"`filter` has more than {limits.FILTER_TESTS} parts")


def _test(field: str, name: str, operand: object, path: str) -> Test:
    if name in COMPARISONS:
        if field in _TEXT_FIELDS or not _is_number(operand):
            raise ValueError(f"`{path}` must compare a number with a number")
        return Test(field, name, [_value(field, operand, path)])
    if name not in _MEMBERSHIPS:
        raise ValueError(f"`{path}` is no test; use ne, in, not_in, {', '.join(COMPARISONS)}")
    operands = operand if name.endswith("in") else [operand]
    if not isinstance(operands, list) or len(operands) > limits.LISTED_ITEMS:
        raise ValueError(f"`{path}` must be an array of at most {limits.LISTED_ITEMS:,} values")
    return Test(field, _MEMBERSHIPS[name], [_value(field, one, path) for one in operands])


def _value(field: str, value: object, path: str) -> Value:
    if field == "item_id" and type(value) is int and _is_number(value):
        return str(value)
    if field in _TEXT_FIELDS and not isinstance(value, str):
        raise ValueError(f"`{path}` must be text")
    if field in _NUMBER_FIELDS and not _is_number(value):
        raise ValueError(f"`{path}` must be a number")
    if not isinstance(value, Value) or not (isinstance(value, str | bool) or _is_number(value)):
        raise ValueError(f'`{path}` must be text, a number or a boolean; for several, use "in"')
    return value


def _is_number(value: object) -> bool:
    return type(value) is float or (type(value) is int and -(2**63) <= value < 2**63)
