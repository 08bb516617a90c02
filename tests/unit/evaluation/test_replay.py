from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

from glowplug import Recommender
from glowplug.contracts.errors import GlowplugError
from glowplug.contracts.items import Item
from glowplug.contracts.reactions import Scale
from glowplug.datasets.dataset import FEEDBACK_SCHEMA, Dataset
from glowplug.evaluation.chart import line_chart, mean_curves
from glowplug.evaluation.replay import Plan, StepVisit, play
from glowplug.evaluation.report import html_report
from glowplug.evaluation.results import score
from glowplug.evaluation.simulated import SimulatedUser
from glowplug.evaluation.split import split
from glowplug.evaluation.tables import result_tables
from glowplug.training.offline import evaluate, rating_errors, trained_world


def dataset(rows):
    """From (user, item, rating or type, time)."""
    typed = [
        (user, item, *((said, None) if isinstance(said, str) else ("rating", said)), time)
        for user, item, said, time in rows
    ]
    items = [Item(item_id=item_id) for item_id in dict.fromkeys(row[1] for row in rows)]
    return Dataset(
        pl.DataFrame(typed, dict([*FEEDBACK_SCHEMA.items()][:5]), orient="row"), items, Scale(1, 5)
    )


@pytest.fixture(scope="module")
def tastes():
    """150 users who each rate 24 of 30 items, and like those of their own parity."""
    rng = np.random.default_rng(0)
    return split(
        dataset(
            [
                (f"u{user}", f"i{item}", 5 if item % 2 == user % 2 else 2, user)
                for user in range(150)
                for item in rng.permutation(30)[:24]
            ]
        )
    )


@pytest.fixture(scope="module")
def world(tastes):
    return trained_world(tastes, ["default", "random"])


ARRIVALS = [("e", "x", 5, 50), ("a", "x", 5, 99), ("a", "y", 2, 10)]
ARRIVALS += [("b", "x", 3, 20), ("c", "x", 4, 30), ("d", "x", "click", None), ("e", "z", 1, 60)]


def test_the_last_fifth_to_arrive_are_tested_and_never_trained_on():
    parts = split(dataset(ARRIVALS))
    assert [user.user_id for user in parts.users] == ["e"]
    assert parts.training.feedback["user_id"].to_list() == ["a", "a", "b", "c", "d"]
    assert [item.item_id for item in parts.training.items] == ["x", "y", "z"]


def test_a_strict_split_trains_on_nothing_from_after_the_first_test_user_arrived():
    training = split(dataset(ARRIVALS), strict=True).training
    assert training.feedback["time"].to_list() == [10, 20, 30, None]


def test_without_times_users_arrive_in_file_order_and_no_split_is_strict():
    untimed = dataset([(user, "x", 5, None) for user in "9876543210"])
    assert [user.user_id for user in split(untimed).users] == ["1", "0"]
    with pytest.raises(GlowplugError, match="needs the time"):
        split(untimed, strict=True)


def test_one_user_cannot_be_split():
    with pytest.raises(GlowplugError, match="at least two users"):
        split(dataset([("a", "x", 5, 1)]))


def test_a_simulated_user_gives_their_latest_verdict_and_skips_the_unknown():
    rows = [("new", "x", 2, 200), ("new", "x", 5, 100), ("new", "x", "click", 300)]
    [user] = split(dataset([("old", "x", 5, 1), *rows, ("new", "y", 4, 100)])).users
    assert [user.react(item) for item in "xyz"] == [("rating", 2), ("rating", 4), ("skip", None)]
    assert (user.hits, user.best_rewards) == ({"y"}, [0.8, 0.4])


def test_with_clicks_only_likes_become_clicks_and_the_rest_silence():
    parts = split(dataset(ARRIVALS)).clicks_only()
    clicks = [
        (user, "x", "click", None, time) for user, time in [("a", 99), ("c", 30), ("d", None)]
    ]
    assert parts.training.feedback[:, :5].rows() == clicks
    [user] = parts.users
    assert [user.react(item) for item in "xyz"] == [("click", None), None, None]
    assert user.best_rewards == [1]


@pytest.mark.parametrize("policy", ["default", "random"])
@pytest.mark.parametrize("k", [1, 4])
def test_a_replay_shows_what_the_recommender_would(tastes, world, policy, k):
    recommender = Recommender(world.model.trained, tastes.training.items, world.rules)
    user, served = tastes.users[0], []
    while len(served) < 12:
        for item in recommender.recommend(user.user_id, k, policy=policy).items:
            recommender.feedback(user.user_id, item.item_id, *user.react(item.item_id))
            served.append(item.item_id)
    assert play(StepVisit(world, policy, user.user_id), user, Plan(12, k)) == served


@pytest.mark.parametrize("clicks_only", [False, True])
def test_no_item_is_shown_twice_and_a_replay_ends_when_they_run_out(tastes, world, clicks_only):
    user = tastes.users[0].clicks_only() if clicks_only else tastes.users[0]

    def shown(plan):
        return play(StepVisit(world, "default", user.user_id), user, plan)

    assert len(shown(Plan(10, k=7))) == 10
    assert sorted(shown(Plan(100, k=7))) == sorted(i.item_id for i in tastes.training.items)
    assert sorted(shown(Plan(100, 5, "rated"))) == sorted(tastes.users[0].responses)


def test_the_seed_alone_decides_a_random_replay(tastes):
    def hits(seed):
        return evaluate(tastes, ["random"], Plan(5), seed=seed).per_user["random"]["hits"].tolist()

    assert hits(1) == hits(1) != hits(2)


def test_learning_from_reactions_measurably_beats_popularity(tastes):
    results = evaluate(tastes, ["default", "popular"], Plan(15))
    assert results.baseline == "popular"
    assert results.gain("default", "hits", 15).low > 0


@pytest.mark.parametrize("scale", [Scale(1, 5), Scale(-10, 10)])
def test_rating_error_is_in_points_of_the_scale(tastes, scale):
    # Half of each item's ratings are 2 and half are 5, so its mean is 1.5 off.
    errors = rating_errors(replace(tastes.training, scale=scale))
    assert errors["mean"] == pytest.approx(1.5, abs=0.05)


def test_rating_error_needs_ratings(tastes):
    with pytest.raises(GlowplugError, match="too few ratings"):
        rating_errors(tastes.clicks_only().training)


@pytest.fixture
def scored():
    categories = {"a": ("x",), "b": ("x", "y"), "c": ("z",), "d": (), "e": ()}
    items = [Item(item_id=item_id, categories=names) for item_id, names in categories.items()]
    users = [
        SimulatedUser("1", {}, {"a": 1.0, "b": 0.4, "c": 0.8}, frozenset("ac")),
        SimulatedUser("2", {}, {"d": 0.2}, frozenset()),
    ]
    shown = {"popular": {"1": "ab", "2": "a"}, "<b>&": {"1": "cae", "2": "de"}}
    return score(shown, users, items, turns=2)


def test_every_metric_matches_a_hand_calculation(scored):
    assert {metric: by_turn[2] for metric, by_turn in scored.means["popular"].items()} == {
        "hits": 0.5,
        "ndcg": pytest.approx(1.4 / 1.8 / 2),
        "precision": 0.25,
        "recall": 0.25,
        "coverage": 0.4,
        "diversity": pytest.approx(1 - 0.5**0.5),
    }
    assert scored.means["<b>&"]["ndcg"] == {2: 1}


def test_names_stay_text_in_the_report(scored):
    page = html_report(scored, result_tables(scored), "<script>.csv")
    assert "<b>" not in page
    assert "<script>" not in page
    assert "&lt;script&gt;.csv" in page


def test_curves_are_a_standalone_svg_even_when_nothing_was_hit(scored):
    flat = replace(scored, per_user={"popular": {"hits": np.zeros((2, 2))}})
    for results in (scored, flat):
        svg = ElementTree.fromstring(line_chart(mean_curves(results, "hits"), "Hits"))
        lines = svg.findall("{http://www.w3.org/2000/svg}polyline")
        assert [len(line.get("points").split()) for line in lines] == [2] * len(results.per_user)
