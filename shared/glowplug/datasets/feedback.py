"""Turns a table into checked feedback and the scale of its ratings."""

import re
from collections.abc import Callable
from typing import get_args

import polars as pl

from glowplug.contracts.errors import GlowplugError
from glowplug.contracts.reactions import FeedbackType, Scale
from glowplug.datasets.columns import plain
from glowplug.datasets.dataset import FEEDBACK_SCHEMA
from glowplug.datasets.table import Table, note
from glowplug.datasets.values import as_numbers, read_ids, read_times

STARS = Scale(1, 5)
HALF_STARS = Scale(0.5, 5)

_TYPES = get_args(FeedbackType)
_COMMON_SCALES = (
    ("0 or 1", Scale(0, 1), 1.0),
    ("stars", STARS, 1.0),
    ("half stars", HALF_STARS, 0.5),
)
_LARGEST_LIKELY_RATING = 100
_NEVER_A_RATING = re.compile(r"(id|count|plays|quantity|position|rank|price)$")


def read_feedback(
    table: Table, scale: Scale | None, deployed_scale: Callable[[], Scale | None]
) -> tuple[pl.DataFrame, Scale]:
    """Rows of `FEEDBACK_SCHEMA`, on `scale`, or else the deployment's, or else a common one."""
    if table.cells.is_empty():
        raise GlowplugError(f"{table.name} has no rows")
    users, items = read_ids(table, "user"), read_ids(table, "item")
    types = _read_types(table)
    rated = types == "rating"
    values = pl.select(pl.when(rated).then(as_numbers(table["rating"]))).to_series()
    table.refuse("rating", rated & table["rating"].is_null(), "the rating is missing")
    table.refuse("rating", rated & values.is_null(), "the rating {} is not a number")
    times = read_times(table)

    if scale is None and rated.any() and (scale := deployed_scale()):
        table.refuse(
            "rating",
            ~values.is_between(scale.low, scale.high),
            f"the rating {{}} is outside this deployment's scale, {scale}; "
            "--scale LOW:HIGH would change that, for live ratings too",
        )
        note(f"{table.name}: reading the ratings on this deployment's scale, {scale}")
    scale = scale or _plain_scale(table.name, values.drop_nulls().unique().to_list())
    table.refuse(
        "rating",
        ~values.is_between(scale.low, scale.high),
        f"the rating {{}} is outside the scale {scale}; give the right one with --scale LOW:HIGH",
    )
    columns = zip(FEEDBACK_SCHEMA, (users, items, types, values, times), strict=True)
    return pl.DataFrame(dict(columns), FEEDBACK_SCHEMA), scale


def _read_types(table: Table) -> pl.Series:
    untyped = "rating" if "rating" in table else "like"
    if "type" not in table:
        return pl.repeat(untyped, table.cells.height, eager=True)
    types = table["type"].str.strip_chars().str.to_lowercase()
    untyped_rating = types.is_null() & table["rating"].is_not_null()
    types = pl.select(pl.when(untyped_rating).then(pl.lit("rating")).otherwise(types)).to_series()
    table.refuse(
        "type",
        ~types.is_in(_TYPES).fill_null(False),
        f"the event type {{}} is not one of {', '.join(_TYPES)}; rename it to the nearest of "
        f"those, or pass --column type= to count every row as a {untyped}",
    )
    return types


def refuse_overlooked_verdicts(table: Table) -> None:
    """Rows with no rating or type are likes, so a missed column would turn dislikes into likes."""
    for header, cells in table.unused().items():
        sample = cells.drop_nulls().unique()
        if len(sample) < 2 or _NEVER_A_RATING.search(plain(header)):
            continue
        if sample.str.to_lowercase().is_in([*_TYPES, "true", "false", "yes", "no"]).any():
            column = "type"
        elif (as_numbers(sample).abs() <= _LARGEST_LIKELY_RATING).fill_null(False).all():
            column = "rating"
        else:
            continue
        raise GlowplugError(
            f"{table.name}: the column {header!r} may say what users thought. If so, pass "
            f"--column {column}={header!r}; to count every row as a like, pass --column {column}="
        )


def _plain_scale(name: str, ratings: list[float]) -> Scale:
    if not ratings:
        return Scale()
    lowest, highest = min(ratings), max(ratings)
    for description, scale, step in _COMMON_SCALES:
        on_steps = all(rating % step == 0 for rating in ratings)
        if on_steps and lowest >= scale.low and highest == scale.high:
            note(f"{name}: reading the ratings as {description}; if not, change --scale {scale}")
            return scale
    raise GlowplugError(
        f"{name}: the ratings run from {lowest:g} to {highest:g}, which does not settle their "
        f"scale; give it as --scale LOW:HIGH, such as --scale={lowest:g}:{highest:g}"
    )
