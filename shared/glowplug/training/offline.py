"""Trains on a split and replays its test users under each policy."""

from collections.abc import Callable, Iterator, Sequence

from glowplug.config.rules import Rules
from glowplug.contracts.errors import GlowplugError
from glowplug.datasets.dataset import Dataset
from glowplug.datasets.facts import imported_facts
from glowplug.evaluation.cores import on_every_core
from glowplug.evaluation.replay import Plan, StepVisit, play
from glowplug.evaluation.results import Results, score
from glowplug.evaluation.simulated import SimulatedUser
from glowplug.evaluation.split import Split
from glowplug.policies.model import Model
from glowplug.step import World
from glowplug.training.accuracy import rmse
from glowplug.training.fitting import train


def trained_world(
    split: Split, policies: Sequence[str], seed: int = 0, rules: Rules | None = None
) -> World:
    """What the services would hold after importing the training users. The scale is the data's."""
    training = split.training
    facts = imported_facts(training)
    model = train(facts, training.items, policies=policies, seed=seed)
    chosen = {name: getattr(rules or Rules(), name) for name in Rules.model_fields}
    chosen |= {"scale": training.scale, "like_at": None, "event_types": training.event_types}
    return World(Model(model, training.items), Rules(**chosen))


def evaluate(
    split: Split,
    policies: Sequence[str],
    plan: Plan,
    *,
    seed: int = 0,
    rules: Rules | None = None,
    on_user: Callable[[str], None] = lambda policy: None,
) -> Results:
    """`on_user` is told the policy each time that one user's replay is over."""
    world = trained_world(split, policies, seed, rules)
    shown: dict[str, dict[str, list[str]]] = {policy: {} for policy in policies}
    for policy, lists in shown.items():
        replays = replay_all(world, policy, split.users, plan, seed)
        for user, items in zip(split.users, replays, strict=True):
            lists[user.user_id] = items
            on_user(policy)
    return score(shown, split.users, split.training.items, plan.turns)


def replay_all(
    world: World, policy: str, users: Sequence[SimulatedUser], plan: Plan, seed: int = 0
) -> Iterator[list[str]]:
    """What each user is shown. No user affects another, so the number of cores changes nothing."""
    return on_every_core(
        lambda user: play(StepVisit(world, policy, user.user_id, seed), user, plan), users
    )


def rating_errors(dataset: Dataset, seed: int = 0) -> dict[str, float]:
    """Each rating model's RMSE on a random fifth of the ratings, on the data's own scale."""
    scale = dataset.scale
    errors = rmse(imported_facts(dataset), dataset.items, seed)
    if not errors:
        raise GlowplugError("there are too few ratings to measure an RMSE")
    points_per_reward = (scale.high - scale.low) / (1 - scale.reward(scale.low))
    return {model: error * points_per_reward for model, error in errors.items()}
