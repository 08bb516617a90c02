"""Trains on a split, and replays its test users or later moments under each policy."""

from collections.abc import Callable, Collection, Iterator, Sequence

from glowplug.config.rules import Rules
from glowplug.contracts.errors import GlowplugError
from glowplug.datasets.dataset import Dataset
from glowplug.datasets.facts import facts_in, imported_facts, judged_events
from glowplug.evaluation.baskets import PairCounts, baskets
from glowplug.evaluation.cores import on_every_core
from glowplug.evaluation.moments import Moment, TimeSplit
from glowplug.evaluation.next_protocol import Lists, Player
from glowplug.evaluation.next_results import NextResults, score_lists
from glowplug.evaluation.replay import Plan, StepVisit, play
from glowplug.evaluation.results import Results, score
from glowplug.evaluation.simulated import SimulatedUser
from glowplug.evaluation.split import Split
from glowplug.policies.model import Model
from glowplug.ranking.ranker.selection import Contribution
from glowplug.step import World
from glowplug.training.accuracy import rmse
from glowplug.training.from_log import Trained, train_from_log


def trained_world(
    split: Split, policies: Sequence[str], seed: int = 0, rules: Rules | None = None
) -> World:
    """What the services would hold after importing the training users. The scale is the data's."""
    training = split.training
    return world_of(train_on(training, policies, seed), training, rules)


def train_on(dataset: Dataset, policies: Collection[str] | None, seed: int) -> Trained:
    events = judged_events(dataset)
    return train_from_log(events, facts_in(events), dataset.items, policies=policies, seed=seed)


def world_of(trained: Trained, training: Dataset, rules: Rules | None) -> World:
    chosen = {name: getattr(rules or Rules(), name) for name in Rules.model_fields}
    chosen |= {"scale": training.scale, "like_at": None, "event_types": training.event_types}
    return World(Model(trained.model, training.items, snapshot=trained.snapshot), Rules(**chosen))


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


def evaluate_next(
    split: TimeSplit,
    policies: Sequence[str],
    k: int,
    most_asked: int,
    *,
    given: int = 0,
    seed: int = 0,
    rules: Rules | None = None,
    on_moment: Callable[[], None] = lambda: None,
) -> tuple[NextResults, dict[str, Contribution]]:
    """Trains once on the history. Also says what each source added on validation, inside it.

    With `given`, it is the `basket` protocol.
    """
    moments = baskets(split, given, most_asked, seed) if given else split.moments(most_asked)
    pairs = PairCounts(split) if given else None
    trained = train_on(split.history, policies, seed)
    player = Player(world_of(trained, split.history, rules), split)

    def played() -> Iterator[tuple[Moment, Lists]]:
        for moment, lists in player.play(moments, policies, k, seed):
            on_moment()
            yield moment, (pairs.lists(moment, k) | lists) if pairs else lists

    return score_lists(played(), k), trained.contributions or {}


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
