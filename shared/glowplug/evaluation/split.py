"""Divides a data set into the users to learn from and the newcomers to test on."""

from dataclasses import dataclass, replace
from itertools import compress

import polars as pl

from glowplug.contracts.errors import GlowplugError
from glowplug.contracts.reactions import POSITIVE
from glowplug.datasets.dataset import Dataset
from glowplug.datasets.facts import imported_facts, judged_events, standing
from glowplug.evaluation.simulated import Response, SimulatedUser


@dataclass(frozen=True)
class Split:
    """`training` keeps the whole catalogue, and none of the feedback of the test `users`."""

    training: Dataset
    users: list[SimulatedUser]

    def clicks_only(self) -> Split:
        """The same users, with every liked item reduced to a click and all else to silence."""
        facts = imported_facts(self.training)
        clicks = facts.filter(pl.col("reaction").is_in(list(POSITIVE))).select(
            "user_id",
            "item_id",
            type=pl.lit("click"),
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
        replace(dataset, feedback=training),
        [users[user_id] for user_id in newcomers["user_id"] if user_id in users],
    )


def simulated_users(dataset: Dataset) -> dict[str, SimulatedUser]:
    """Of a user's rows for one item, the one that would stand in production is the response."""
    rows = standing(judged_events(dataset)).with_columns(
        is_hit=pl.col("reaction").is_in(list(POSITIVE))
    )
    by_user = rows.group_by("user_id").agg("item_id", "type", "value", "reward", "is_hit")
    return {
        user_id: SimulatedUser(
            user_id,
            responses=dict(zip(item_ids, map(Response, types, values, strict=True), strict=True)),
            rewards=dict(zip(item_ids, rewards, strict=True)),
            hits=frozenset(compress(item_ids, are_hits)),
        )
        for user_id, item_ids, types, values, rewards, are_hits in by_user.iter_rows()
    }
