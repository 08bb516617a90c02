"""From facts and a catalogue to a model."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from glowplug.catalogue.features import Features, unit
from glowplug.contracts.arrays import Floats, Ints
from glowplug.contracts.items import Item
from glowplug.contracts.reactions import IS_OPINION, Reaction
from glowplug.policies import POLICIES, policy_type
from glowplug.policies.interactions import Interactions
from glowplug.policies.parts import Training
from glowplug.policies.taste import prior
from glowplug.policies.trained import AUDIENCES, DIMENSIONS, HEAD, TrainedModel, directions_of
from glowplug.training.neighbours import nearest_neighbours

_NEIGHBOURS = 16


def train(
    facts: pl.DataFrame,
    items: Sequence[Item],
    *,
    policies: Collection[str] | None = None,
    seed: int = 0,
) -> TrainedModel:
    """Fits what these policies need (all of them by default) to rows of `FACT_SCHEMA`.

    The result depends on the arguments alone, and not on the order of the rows.
    """
    data = interactions(of_users_who_reacted(facts), items)
    training = Training(data, seed)
    names = POLICIES if policies is None else policies
    fits = {fit: training.part(fit) for name in names for fit in policy_type(name).needs}
    parts = fits.values()
    audiences = _audiences(training.part(prior.fit).private[prior.UNSCALED][:, 0])
    cold_audiences = data.category_means(unit(audiences))
    directions = directions_of(audiences, data.features)
    return TrainedModel(
        data.item_ids,
        list(data.features.column_of),
        sorted(name for name, policy in POLICIES.items() if fits.keys() >= set(policy.needs)),
        likes=data.per_item(data.liked),
        shown=data.per_item(),
        popularity=data.per_item(data.reacted),
        directions=directions,
        neighbours=_neighbours(directions),
        tables={name: table for part in parts for name, table in part.tables.items()},
        cold={name: means for part in parts for name, means in part.cold.items()}
        | {AUDIENCES: cold_audiences},
        constants={name: array for part in parts for name, array in part.constants.items()},
    )


def of_users_who_reacted(facts: pl.DataFrame) -> pl.DataFrame:
    """Someone who only loads pages, such as a crawler, says nothing about the items."""
    is_silence = pl.col("reaction") == Reaction.IGNORED
    if not facts.select(is_silence.any()).item():
        return facts
    return facts.filter(~is_silence.all().over("user_id"))


def interactions(facts: pl.DataFrame, items: Sequence[Item]) -> Interactions:
    catalogue = {item.item_id: item for item in items}
    ids = sorted({*catalogue, *facts["item_id"].unique()})
    user_ids = facts["user_id"].unique().sort()
    users = _codes(facts["user_id"], user_ids)
    by_name = _codes(facts["item_id"], pl.Series(ids, dtype=pl.String))
    reactions = facts["reaction"].to_numpy()
    popularity = np.bincount(by_name[IS_OPINION[reactions]], minlength=len(ids))
    # Of equally popular items the less shown come first, so the untried reach the head in turn.
    ranked = np.lexsort((np.bincount(by_name, minlength=len(ids)), -popularity))
    rows = np.argsort(ranked).astype(np.int32)[by_name]
    order = np.argsort(users.astype(np.int64) * len(ids) + rows)
    item_ids = [ids[index] for index in ranked]
    return Interactions(
        item_ids,
        Features.of([catalogue.get(name) or Item(item_id=name) for name in item_ids]),
        len(user_ids),
        users[order],
        rows[order],
        reactions[order],
        *(facts[name].to_numpy()[order] for name in ("reward", "time", "imported")),
    )


def _codes(column: pl.Series, names: pl.Series) -> Ints:
    return column.cast(pl.Enum(names)).to_physical().cast(pl.Int32).to_numpy()


def _audiences(liking: Floats) -> Floats:
    """Who likes each item. Left as they are, the first components would make all items alike."""
    loadings = liking[:, :DIMENSIONS]
    evened: Floats = loadings / np.sqrt(np.linalg.norm(loadings, axis=0) + 1e-6)
    return evened


def _neighbours(directions: Floats) -> Ints:
    """(items, _NEIGHBOURS) the nearest rows beyond the head, which is scanned anyway."""
    tail = directions[HEAD:]
    if not len(tail):
        return np.zeros((len(directions), 0), np.int32)
    return HEAD + nearest_neighbours(tail, directions, min(_NEIGHBOURS, len(tail)))
