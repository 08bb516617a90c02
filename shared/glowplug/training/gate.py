"""Decides whether a new model is measurably worse than the one it would replace.

A model flatters the users it was trained on, so the two are never compared directly. Each has a
trial twin, trained on the same facts less a fixed tenth of the users, and the twins are compared.
"""

from collections.abc import Collection
from zlib import crc32

import polars as pl

from glowplug.config.rules import Rules
from glowplug.contracts.items import Item
from glowplug.contracts.reactions import NEGATIVE, POSITIVE
from glowplug.evaluation.intervals import paired_interval
from glowplug.evaluation.replay import Plan, StepVisit, play
from glowplug.evaluation.simulated import Response, SimulatedUser
from glowplug.policies.model import Model
from glowplug.policies.trained import TrainedModel
from glowplug.step import World

POLICY = "default"

_ONE_IN = 10
_FEWEST_USERS, _MOST_USERS = 20, 500
_TURNS = 20
_TOLERATED_LOSS = 0.02  # Of the current hits. A smaller loss is not worth a stale model.

_RESPONSES: dict[int, Response] = {
    **dict.fromkeys(POSITIVE, Response("like")),
    **dict.fromkeys(NEGATIVE, Response("dislike")),
}


def hold_out(facts: pl.DataFrame) -> tuple[pl.Series, list[tuple[SimulatedUser, Plan]]]:
    """Which facts the trial must not see, and the users to replay: none if they are too few."""
    held = [user for user in facts["user_id"].unique() if crc32(user.encode()) % _ONE_IN == 0]
    sample = sorted(held, key=lambda user: crc32(user.encode()))[:_MOST_USERS]
    histories = (
        facts.filter(pl.col("user_id").is_in(sample))
        .group_by("user_id")
        .agg("item_id", "reaction", pl.col("imported").any())
    )
    replays = [_replay_of(*history) for history in histories.iter_rows()]
    replays = [(user, plan) for user, plan in replays if user.hits and plan.turns]
    return facts["user_id"].is_in(held), replays if len(replays) >= _FEWEST_USERS else []


def objection(
    candidate: TrainedModel,
    current: TrainedModel,
    items: Collection[Item],
    replays: list[tuple[SimulatedUser, Plan]],
) -> str | None:
    """Why the candidate should not be served, if there is a reason."""
    new, old = (_hits(model, items, replays) for model in (candidate, current))
    old_mean = sum(old) / len(old)
    change = paired_interval(new, old)
    if change.high >= 0 or -change.mean <= _TOLERATED_LOSS * old_mean:
        return None
    return (
        f"it gets {old_mean + change.mean:.2f} hits for each of {len(old)} held-out users, "
        f"and the current model {old_mean:.2f}"
    )


def _replay_of(
    user_id: str, item_ids: list[str], reactions: list[int], imported: bool
) -> tuple[SimulatedUser, Plan]:
    facts = list(zip(item_ids, reactions, strict=True))
    responses = {item_id: _RESPONSES.get(reaction, Response("skip")) for item_id, reaction in facts}
    hits = frozenset(item_id for item_id, reaction in facts if reaction in POSITIVE)
    user = SimulatedUser(user_id, responses, dict.fromkeys(hits, 1.0), hits)
    if imported:
        return user, Plan(_TURNS)
    # A live user met only what was served, so any other list would score as misses.
    return user, Plan(min(_TURNS, len(facts) // 2), protocol="rated")


def _hits(
    model: TrainedModel, items: Collection[Item], replays: list[tuple[SimulatedUser, Plan]]
) -> list[int]:
    world = World(Model(model, items), Rules(explore_share=0))
    return [
        len(user.hits.intersection(play(StepVisit(world, POLICY, user.user_id), user, plan)))
        for user, plan in replays
    ]
