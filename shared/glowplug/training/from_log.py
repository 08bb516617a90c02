"""A whole training: the models of the facts, then the signals and the ranker from the events."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl

from glowplug.contracts.arrays import Ints
from glowplug.contracts.fields import Context
from glowplug.contracts.items import Item
from glowplug.contracts.reactions import POSITIVE, Reaction
from glowplug.datasets.facts import facts_in
from glowplug.policies.base import NO_ARM, History
from glowplug.policies.model import Model
from glowplug.policies.taste.policy import Default
from glowplug.policies.trained import TrainedModel
from glowplug.ranking.history import blank_query
from glowplug.ranking.ranker import training as ranker
from glowplug.ranking.ranker.examples import Examples
from glowplug.ranking.ranker.selection import Contribution
from glowplug.ranking.sources.taste import TasteSource
from glowplug.signals.clock import Clock
from glowplug.signals.contexts import context_hashes
from glowplug.signals.query import Query
from glowplug.signals.signals import Signals, Snapshot
from glowplug.signals.traffic import Traffic, index_traffic
from glowplug.training.fitting import codes, train

_MOST_EVENTS_FOR_EARLIER_TASTE = 300_000


class Trained(NamedTuple):
    model: TrainedModel
    snapshot: Snapshot
    held_out: Examples | None = None  # The latest moments, if a ranker was fitted to the others.
    contributions: dict[str, Contribution] | None = None


def is_traffic(events: pl.DataFrame) -> bool:
    """Whether most events are timed views, clicks, carts and purchases, rather than verdicts."""
    opinions = events.filter(pl.col("reaction") != Reaction.SKIP).select("reaction", "time")
    return 2 * opinions.filter(pl.col("time") > 0, reaction=Reaction.CLICK).height > opinions.height


def train_from_log(
    events: pl.DataFrame,
    facts: pl.DataFrame,
    items: Sequence[Item],
    *,
    policies: Collection[str] | None = None,
    seed: int = 0,
    now: float = math.inf,
) -> Trained:
    """`events` has the columns of `facts`, and `context`."""
    trained = train(facts, items, policies=policies, seed=seed)
    # An app's stamp from the future would count for more than any from now.
    time = pl.when("imported").then("time").otherwise(pl.col("time").clip(None, now))
    liked = events.filter(pl.col("reaction").is_in(list(POSITIVE))).with_columns(time)
    liked = liked.sort("time", maintain_order=True)
    clock = Clock()
    traffic = _traffic(liked, trained.item_ids, clock)
    if is_traffic(events) and "default" in trained.policies:
        model = Model(trained, items)
        blank = blank_query(model, np.ones(len(model.item_ids), bool))
        first_moment = ranker.sample_moments(traffic)[0].min(initial=len(liked))
        earlier = liked[:first_moment].tail(_MOST_EVENTS_FOR_EARLIER_TASTE)
        replayed = ranker.replay(traffic, blank, _taste_from(earlier, model, seed), seed)
        fitted, contributions = ranker.train(replayed, seed)
        trained = replace(trained, constants=trained.constants | fitted.constants())
        result = Trained(
            trained,
            Snapshot(trained.item_ids, replayed.signals),
            replayed.validation,
            contributions,
        )
    else:
        result = Trained(trained, Snapshot(trained.item_ids, Signals(len(trained.item_ids))))
        result.snapshot.signals.apply_log(traffic, 0, len(liked))
    result.snapshot.signals.clock = clock
    return result


def _traffic(events: pl.DataFrame, item_ids: list[str], clock: Clock) -> Traffic:
    times = events["time"].to_numpy()
    clock.advance(times)
    users = codes(events["user_id"], events["user_id"].unique().cast(pl.String).sort())
    rows = codes(events["item_id"], pl.Series(item_ids, dtype=pl.String))
    return index_traffic(users, rows, clock.read(times), _context_hashes(events["context"]))


def _context_hashes(contexts: pl.Series) -> Ints:
    """(events, most fields), padded with 0."""
    distinct = contexts.unique().cast(pl.String).drop_nulls()
    hashes = [context_hashes(msgspec.json.decode(text, type=Context)) for text in distinct]
    table = np.zeros((len(hashes) + 1, max(map(len, hashes), default=0)), np.int64)
    for row, own in zip(table, hashes, strict=False):
        row[: len(own)] = own
    per_event: Ints = table[
        contexts.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    ]
    return per_event


def _taste_from(earlier: pl.DataFrame, model: Model, seed: int) -> ranker.TasteOf:
    """Taste from before the ranker's moments. One that had seen them would seem infallible."""
    if earlier.is_empty():
        return lambda _: None
    known = model.catalogue.items
    items = [known.get(item_id) or Item(item_id=item_id) for item_id in model.item_ids]
    facts = facts_in(earlier)
    trained = train(facts, items, policies=["default"], seed=seed, finds_neighbours=False)
    policy = Default(Model(trained, items))
    earlier_rows = policy.model.catalogue.rows(model.item_ids)
    liking = policy.liking[earlier_rows]

    def taste_of(query: Query) -> TasteSource:
        rows = earlier_rows[np.unique(np.concatenate([query.rows, query.context_items]))]
        reactions, arms = np.full_like(rows, Reaction.CLICK), np.full_like(rows, NO_ARM)
        history = History(rows, reactions, np.ones(len(rows), np.float32), arms)
        return TasteSource(liking, policy.taste_of(history))

    return taste_of
