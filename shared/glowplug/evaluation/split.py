"""Divides a data set into the users to learn from and the newcomers to test on."""

from dataclasses import dataclass, replace

import polars as pl

from glowplug.contracts.errors import GlowplugError
from glowplug.contracts.reactions import POSITIVE
from glowplug.datasets.dataset import Dataset
from glowplug.datasets.facts import imported_facts, standing
from glowplug.evaluation.simulated import Response, SimulatedUser


@dataclass(frozen=True)
class Split:
    """`training` keeps the whole catalogue, and none of the feedback of the test `users`."""

    training: Dataset
    users: list[SimulatedUser]

    def clicks_only(self) -> Split:
        """The same users, with every liked item reduced to a click and all else to silence."""
        facts = imported_facts(self.training.feedback, self.training.scale)
        clicks = facts.filter(pl.col("reaction").is_in(list(POSITIVE))).select(
            "user_id",
            "item_id",
            type=pl.lit("click"),
            value=pl.lit(None, pl.Float64),
            time=pl.col("time").replace(0.0, None),
        )
        users = [user.clicks_only() for user in self.users]
        return Split(replace(self.training, feedback=clicks), users)


def split(dataset: Dataset, strict: bool = False) -> Split:
    """The last fifth of the users to arrive are test users. File order breaks ties.

    A strict split also drops the training rows from after the first test user arrived.
    Splitting `training` again gives validation users.
    """
    arrivals = (
        dataset.feedback.group_by("user_id", maintain_order=True)
        .agg(pl.col("time").min())
        .sort("time", maintain_order=True)
    )
    if arrivals.height < 2:
        raise GlowplugError("a replay needs at least two users: one to learn from and one to test")
    newcomers = arrivals[arrivals.height * 4 // 5 :]
    is_test = pl.col("user_id").is_in(newcomers["user_id"].implode())
    training = dataset.feedback.filter(~is_test)
    if strict:
        first_arrival = newcomers["time"][0]
        if first_arrival is None:
            raise GlowplugError("a strict split needs the time of every test user's feedback")
        training = training.filter(pl.col("time").fill_null(0) <= first_arrival)
    users = simulated_users(replace(dataset, feedback=dataset.feedback.filter(is_test)))
    return Split(
        replace(dataset, feedback=training), [users[user_id] for user_id in newcomers["user_id"]]
    )


def simulated_users(dataset: Dataset) -> dict[str, SimulatedUser]:
    """Of a user's rows for one item, the one that would stand in production is the response."""
    kinds = dataset.feedback.select("type", "value").unique()
    responses = [Response(*row) for row in kinds.rows()]
    reactions, rewards = zip(*(dataset.scale.judge(*kind) for kind in responses), strict=True)
    kinds = kinds.with_row_index("kind").with_columns(reaction=pl.Series(reactions, dtype=pl.UInt8))
    rows = dataset.feedback.join(kinds, ["type", "value"], nulls_equal=True, maintain_order="left")
    rows = standing(rows.with_columns(pl.col("time").fill_null(0.0)))

    users = {}
    for user_id, item_ids, codes in rows.group_by("user_id").agg("item_id", "kind").iter_rows():
        pairs = list(zip(item_ids, codes, strict=True))
        users[user_id] = SimulatedUser(
            user_id,
            responses={item_id: responses[code] for item_id, code in pairs},
            rewards={item_id: rewards[code] for item_id, code in pairs},
            hits=frozenset(item_id for item_id, code in pairs if reactions[code] in POSITIVE),
        )
    return users
