"""How well `default` learns from its own log.

The first training users are imported. The others are served live, in batches with a retrain after
each, and only what they were shown is logged. Each model is then tried on the held-out users.

    python -m benchmarks.self_learning ml-1m --imported 200
    python -m benchmarks.self_learning ml-1m --imported 0
"""

import argparse
from collections.abc import Iterator, Sequence
from statistics import fmean

import polars as pl

from glowplug.config.event_types import EVENT_TYPES
from glowplug.config.rules import Rules
from glowplug.datasets.dataset import Dataset
from glowplug.datasets.facts import FACT_SCHEMA, imported_facts
from glowplug.datasets.loading import load
from glowplug.evaluation.replay import Plan, StepVisit, play
from glowplug.evaluation.simulated import SimulatedUser
from glowplug.evaluation.split import simulated_users, split
from glowplug.policies.model import Model
from glowplug.step import World
from glowplug.training.fitting import train

PLAN = Plan(turns=20)
FIRST_BATCH, LARGEST_BATCH = 100, 400


def serve(world: World, users: Sequence[SimulatedUser], seed: int) -> tuple[float, pl.DataFrame]:
    """The users' mean hits, and the facts that they leave."""
    hits, facts = [], []
    for user in users:
        shown = play(StepVisit(world, "default", user.user_id, seed), user, PLAN)
        hits.append(len(user.hits.intersection(shown)))
        facts += [
            (
                user.user_id,
                item_id,
                *EVENT_TYPES[response.type].judge(response.value, world.rules.scale),
                0.0,
                False,
            )
            for item_id in shown
            if (response := user.react(item_id))
        ]
    return fmean(hits), pl.DataFrame(facts, schema=FACT_SCHEMA, orient="row")


def curve(dataset: Dataset, imported: int, seed: int) -> Iterator[tuple[int, float | None, float]]:
    """For each model: the live users behind it, the last batch's hits, and the held-out hits."""
    halves = split(dataset)
    training = halves.training
    arrivals = training.feedback.sort("time", maintain_order=True)["user_id"]
    user_ids = arrivals.unique(maintain_order=True).to_list()
    users = simulated_users(training)
    live = [users[user_id] for user_id in user_ids[imported:]]
    log = imported_facts(training)
    log = log.filter(pl.col("user_id").is_in(user_ids[:imported]))
    served, served_hits = 0, None
    while True:
        model = train(log, training.items, policies=["default"], seed=seed)
        world = World(Model(model, training.items), Rules(scale=training.scale))
        yield served, served_hits, serve(world, halves.users, seed)[0]
        batch = live[served : served + min(max(served, FIRST_BATCH), LARGEST_BATCH)]
        if not batch:
            return
        served_hits, facts = serve(world, batch, seed)
        served, log = served + len(batch), pl.concat((log, facts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ratings", help="a file, a MovieLens folder, or a MovieLens name")
    parser.add_argument("--imported", type=int, default=200, help="users with whole histories")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| live users | hits served to the last batch | hits of held-out users |\n|---|---|---|")
    for users, served, held_out in curve(load(options.ratings), options.imported, options.seed):
        print(f"| {users:,} | {f'{served:.2f}' if users else ''} | {held_out:.2f} |", flush=True)


if __name__ == "__main__":
    main()
