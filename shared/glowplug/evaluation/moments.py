"""Divides traffic by time, for the `next` protocol: a history, and then moments to foretell."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl

from glowplug.contracts.errors import GlowplugError
from glowplug.contracts.events import Feedback
from glowplug.contracts.fields import Context
from glowplug.contracts.items import Item
from glowplug.contracts.reactions import POSITIVE
from glowplug.datasets.dataset import Dataset
from glowplug.datasets.facts import with_reactions, without_resent
from glowplug.signals.traffic import SIGNAL_DELAY

HISTORY_SHARE = 0.8

_read_context = msgspec.json.Decoder(Context).decode


class _Row(NamedTuple):
    moment: int
    user_id: str
    item_id: str
    type: str
    value: float | None
    time: float
    event_id: str | None
    context: str | None
    undo: bool
    is_target: bool
    is_new: bool
    is_first: bool


class Moment(NamedTuple):
    """One user's rows with one timestamp: a click, or a basket."""

    user_id: str
    time: float
    feedback: list[Feedback]
    targets: frozenset[str]  # The items to foretell. Empty if no list is asked for.
    new_targets: frozenset[str]  # Those of them that the user has not had before.
    is_first_visit: bool
    given: tuple[str, ...] = ()  # If any, a new visitor asks for what goes with these.

    @property
    def context(self) -> Context:
        return self.feedback[0].context


@dataclass(frozen=True)
class TimeSplit:
    history: Dataset  # With the items that are known when it ends.
    later: pl.DataFrame  # In order of time.
    later_items: list[Item]  # Each is published when its first event starts to count.
    are_strangers: bool = False  # The later events teach their own users and nobody else.

    def moments(self, most_asked: int = 0, fewest_targets: int = 1) -> Iterator[Moment]:
        """All of them, with targets at an evenly spread sample, or with 0 at every one."""
        earlier = self.history.feedback.select("user_id", "item_id", "time")
        novelty = pl.concat([earlier, self.later.select(earlier.columns)]).select(
            is_new=pl.struct("user_id", "item_id").is_first_distinct(),
            is_first=pl.col("time") == pl.col("time").min().over("user_id"),
        )
        rows = with_reactions(self.later, self.history).hstack(novelty.tail(self.later.height))
        is_target = pl.col("reaction").is_in(list(POSITIVE)) & ~pl.col("undo")
        moment = pl.col("index").min().over("user_id", "time")
        rows = (
            rows.with_row_index()
            .with_columns(is_target=is_target, moment=moment)
            .sort("moment", maintain_order=True)
        )
        askable = (
            rows.filter("is_target", ~(pl.col("is_first") & self.are_strangers))
            .group_by("moment")
            .agg(pl.col("item_id").n_unique())
            .filter(pl.col("item_id") >= fewest_targets)["moment"]
            .sort()
        )
        if 0 < most_asked < len(askable):
            askable = askable.gather(np.linspace(0, len(askable) - 1, most_asked, dtype=int))
        asked = set(askable)
        for number, own in groupby(
            map(_Row._make, rows.select(_Row._fields).iter_rows()), attrgetter("moment")
        ):
            events = list(own)
            targets = [row for row in events if row.is_target] if number in asked else []
            yield Moment(
                events[0].user_id,
                events[0].time,
                list(map(self._feedback_of, events)),
                frozenset(row.item_id for row in targets),
                frozenset(row.item_id for row in targets if row.is_new),
                events[0].is_first,
            )

    def _feedback_of(self, row: _Row) -> Feedback:
        return Feedback(
            user_id=row.user_id,
            item_id=row.item_id,
            type=row.type,
            value=row.value,
            event_id=row.event_id,
            timestamp=row.time,
            context=_read_context(row.context) if row.context else {},
            undo=row.undo,
            scale=None if row.value is None else self.history.scale,
            acts_like=self.history.event_types.get(row.type),
        )


def split_by_time(dataset: Dataset, share: float = HISTORY_SHARE) -> TimeSplit:
    """The history is the rows before the time of the one at this share of them."""
    rows = _in_order(dataset)
    is_history = pl.col("time") < rows["time"][int(share * rows.height)]
    history, later = rows.filter(is_history), rows.filter(~is_history)
    unknown = dataset.unlisted.difference(history["item_id"].unique())
    firsts = later.group_by("item_id").agg(pl.col("time").min()).iter_rows()
    later_items = [
        Item(item_id=item_id, published_at=time + SIGNAL_DELAY)
        for item_id, time in firsts
        if item_id in unknown
    ]
    items = [item for item in dataset.items if item.item_id not in unknown]
    return TimeSplit(replace(dataset, feedback=history, items=items), later, later_items)


def split_by_file(dataset: Dataset, test: Dataset) -> TimeSplit:
    """As in the session-based papers. A test user is a stranger, whatever their id."""
    later = _in_order(test)
    if later["user_id"].is_in(dataset.feedback["user_id"].implode()).any():
        later = later.with_columns(("test/" + pl.col("user_id")).alias("user_id"))
    return TimeSplit(replace(dataset, feedback=_in_order(dataset)), later, [], are_strangers=True)


def _in_order(dataset: Dataset) -> pl.DataFrame:
    if untimed := dataset.feedback["time"].null_count():
        raise GlowplugError(
            f"the `next` protocol needs the time of every row, and {untimed:,} have none"
        )
    return without_resent(dataset.feedback).sort("time", maintain_order=True)
