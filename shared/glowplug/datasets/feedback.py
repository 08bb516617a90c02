"""Turns a table into checked feedback and the scale of its ratings."""

import re
from collections.abc import Callable, Sequence

import msgspec
import polars as pl

from glowplug.config.event_types import EVENT_TYPES
from glowplug.contracts import limits, wire
from glowplug.contracts.errors import GlowplugError
from glowplug.contracts.fields import Context
from glowplug.contracts.reactions import Scale
from glowplug.datasets.columns import plain
from glowplug.datasets.dataset import FEEDBACK_SCHEMA
from glowplug.datasets.table import Table, note
from glowplug.datasets.types import Meanings, read_types
from glowplug.datasets.values import as_numbers, read_flags, read_ids, read_times, refuse_unfit_ids

STARS = Scale(1, 5)
HALF_STARS = Scale(0.5, 5)

_COMMON_SCALES = (
    ("0 or 1", Scale(0, 1), 1.0),
    ("stars", STARS, 1.0),
    ("half stars", HALF_STARS, 0.5),
)
_LARGEST_LIKELY_RATING = 100
_NO_ID = ["NULL", "null", "\\N", "NA", "NaN", "nan", "None"]
_GROUPED_DIGITS = r"^[1-9]\d{0,2}(,\d{3}|[. ']\d{3}[,.]\d| \d{3})"
_NEVER_A_RATING = re.compile(r"(id|count|plays|quantity|position|rank|price)$")


def read_feedback(
    table: Table,
    meanings: Meanings,
    scale: Scale | None,
    deployed_scale: Callable[[], Scale | None],
) -> tuple[pl.DataFrame, Scale]:
    """Rows of `FEEDBACK_SCHEMA`, on `scale`, or else the deployment's, or else a common one."""
    if table.cells.is_empty():
        raise GlowplugError(f"{table.name} has no rows")
    users, items = read_ids(table, "user"), read_ids(table, "item")
    types, undo = read_types(table, meanings), read_flags(table, "undo").fill_null(False)
    rated = types.is_in(meanings.types_with("rating")) & ~undo
    values = pl.select(pl.when(rated).then(as_numbers(table["rating"]))).to_series()
    table.refuse("rating", rated & table["rating"].is_null(), "the rating is missing")
    table.refuse("rating", rated & values.is_null(), "the rating {} is not a number")
    money = _read_money(table, types.is_in(meanings.types_with("money")) & ~undo)
    times = read_times(table)
    event_ids = _read_event_ids(
        table, pl.DataFrame({"user": users, "item": items, "type": types, "undo": undo})
    )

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
    contexts = _read_contexts(table, meanings.context)
    columns = (users, items, types, values.fill_null(money), times, event_ids, contexts, undo)
    return pl.DataFrame(dict(zip(FEEDBACK_SCHEMA, columns, strict=True)), FEEDBACK_SCHEMA), scale


def _read_event_ids(table: Table, events: pl.DataFrame) -> pl.Series:
    if "event_id" not in table:
        return table["event_id"]
    refuse_unfit_ids(table, "event_id", "the event id")
    ids = table["event_id"].replace(_NO_ID, None)
    if ids.str.contains(r"^\d+\.0$").all():  # As pandas writes whole numbers beside blanks.
        ids = ids.str.strip_suffix(".0")
    is_reused = (
        pl.struct(pl.all()).is_first_distinct() & ~pl.struct("user", "id").is_first_distinct()
    )
    table.refuse(
        "event_id",
        events.with_columns(id=ids).select(is_reused & pl.col("id").is_not_null()).to_series(),
        "the event id {} is also that of another event; "
        "if it names an order, pass --column event_id=",
    )
    return ids


def _read_money(table: Table, carries_money: pl.Series) -> pl.Series:
    amounts = pl.select(pl.when(carries_money).then(as_numbers(table["value"]))).to_series()
    table.refuse(
        "value",
        carries_money & table["value"].str.contains(_GROUPED_DIGITS),
        "the value {} seems to have a thousands separator; export the amounts without one",
    )
    table.refuse("value", amounts < 0, "the value {} is negative; write a return as an `undo`")
    is_amount = amounts.is_between(0, limits.MONEY).fill_null(False)
    table.refuse(
        "value",
        carries_money & table["value"].is_not_null() & ~is_amount,
        f"the value {{}} is not an amount from 0 to {limits.MONEY:g}",
    )
    return amounts


def _read_contexts(table: Table, headers: Sequence[str]) -> pl.Series:
    """The named columns as one JSON object of texts a row, without the empty cells."""
    if len(headers) > limits.CONTEXT_FIELDS:
        raise GlowplugError(f"--context takes at most {limits.CONTEXT_FIELDS} columns")
    if not headers:
        return pl.repeat(None, table.cells.height, dtype=pl.String, eager=True)
    cells = pl.DataFrame({header: table.named(header) for header in headers})
    distinct = cells.unique()
    contexts = [
        {name: cell for name, cell in row.items() if cell} for row in distinct.iter_rows(named=True)
    ]
    try:
        encoded = [wire.encode(c).decode() for c in msgspec.convert(contexts, list[Context])]
    except msgspec.ValidationError:
        raise GlowplugError(
            f"{table.name}: a --context cell has over {limits.TITLE_LENGTH:,} characters"
        ) from None
    distinct = distinct.with_columns(pl.Series("\0json", encoded))
    return cells.join(distinct, headers, nulls_equal=True, maintain_order="left")["\0json"]


def refuse_overlooked_verdicts(table: Table) -> None:
    """Rows with no rating or type are likes, so a missed column would turn dislikes into likes."""
    for header, cells in table.unused().items():
        sample = cells.drop_nulls().unique()
        if len(sample) < 2 or _NEVER_A_RATING.search(plain(header)):
            continue
        if sample.str.to_lowercase().is_in([*EVENT_TYPES, "true", "false", "yes", "no"]).any():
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
