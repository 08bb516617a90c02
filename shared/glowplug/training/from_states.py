"""Stands in for the event log where there is none: in `Recommender`."""

from collections import deque
from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

from glowplug.contracts import wire
from glowplug.contracts.outcomes import Imported, Reacted
from glowplug.datasets.facts import FACT_SCHEMA
from glowplug.step import Output
from glowplug.users.facts import FACT, facts_of
from glowplug.users.rows import EVENTS, Status
from glowplug.users.state import SOURCES, UserState

_MOST_CONTEXTS = 1_000_000
_KEY = {"user_id": pl.String(), "item_id": pl.String(), "time": pl.Float64()}

EventContext = tuple[str, str, float, str]  # The user, the item, the time and the JSON.


class Contexts:
    """The contexts of the latest events, which a user's state does not keep."""

    def __init__(self, rows: Iterable[EventContext] = ()) -> None:
        self.rows = deque(rows, _MOST_CONTEXTS)

    def take_from(self, outputs: Iterable[Output]) -> None:
        for output in outputs:
            if isinstance(output, Reacted):
                events = zip(
                    [output.item_id], [output.reacted_at], [output.context or None], strict=True
                )
            elif isinstance(output, Imported):
                events = zip(output.item_ids, output.times, output.contexts, strict=True)
            else:
                continue
            self.rows += (
                (output.user_id, item_id, time, wire.encode(context).decode())
                for item_id, time, context in events
                if context
            )

    def without(self, user_id: str) -> Contexts:
        return Contexts(row for row in self.rows if row[0] != user_id)


def log_of(
    states: Mapping[str, UserState], contexts: Contexts
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The events and the facts, as `train_from_log` takes them."""
    states = {user_id: state for user_id, state in states.items() if state.source != "replay"}
    events = _frame(states, [EVENTS.array(state.events) for state in states.values()], EVENTS.dtype)
    events = events.with_columns(imported=pl.col("source") == SOURCES.index("import"))
    facts = _frame(states, [facts_of(state) for state in states.values()], FACT)
    imported = events.group_by("user_id", "item_id").agg(pl.col("imported").last())
    facts = facts.join(imported, ["user_id", "item_id"], "left", maintain_order="left").fill_null(
        False
    )
    known = pl.DataFrame(list(contexts.rows), _KEY | {"context": pl.String()}, orient="row").unique(
        [*_KEY]
    )
    events = events.filter(status=Status.COUNTS).select(FACT_SCHEMA.names()).cast(FACT_SCHEMA)
    return events.join(known, [*_KEY], "left", maintain_order="left"), facts.select(
        FACT_SCHEMA.names()
    ).cast(FACT_SCHEMA)


def _frame(
    states: Mapping[str, UserState], arrays: list[np.ndarray], dtype: np.dtype[np.void]
) -> pl.DataFrame:
    """All users' rows, with ids in place of slots."""
    rows = np.frombuffer(b"".join(array.tobytes() for array in arrays), dtype)
    users = np.arange(len(states)).repeat([len(array) for array in arrays])
    first_slots = np.cumsum([0, *(len(state.slots) for state in states.values())])
    item_ids = pl.Series(
        [item_id for state in states.values() for item_id in state.slots], dtype=pl.String
    )
    return pl.DataFrame({name: rows[name] for name in dtype.names or ()}).with_columns(
        user_id=pl.Series(list(states), dtype=pl.String).gather(users),
        item_id=item_ids.gather(first_slots[users] + rows["slot"]),
    )
