"""`default` on traffic: what it learns, cold items and cold users, reasons, and the gate."""

import copy
from dataclasses import replace

import polars as pl
import pytest

from glowplug import Item, Recommender
from glowplug.evaluation.moments import split_by_time
from glowplug.evaluation.next_protocol import Player
from glowplug.evaluation.next_results import COUNTING, score_lists
from glowplug.evaluation.split import split as split_users
from glowplug.policies.trained import HEAD, TrainedModel
from glowplug.ranking.ranker.stored import TASTE_ALONE, TrainedRanker
from glowplug.ranking.scoring import ranks_by_signals
from glowplug.signals.query import SOURCES
from glowplug.training import gate
from glowplug.training.from_log import Trained
from glowplug.training.offline import train_on, world_of
from tests.support.clock import Clock
from tests.support.traffic import traffic

POLICIES = [*COUNTING, "default"]


@pytest.fixture(scope="module")
def split():
    return split_by_time(traffic())


@pytest.fixture(scope="module")
def trained(split):
    return train_on(split.history, ["default"], 0)


@pytest.fixture
def site(split, trained):
    clock = Clock()
    clock.now = split.later["time"][0]
    return Recommender(
        trained.model, split.history.items, clock=clock, snapshot=copy.deepcopy(trained.snapshot)
    )


def played(trained, split, policies=POLICIES):
    world = world_of(copy.deepcopy(trained), split.history, None)
    return list(Player(world, split).play(split.moments(), policies, 3))


def hit_rates(trained, split):
    results = score_lists(played(trained, split), 3)
    return {policy: results.mean(policy, "hit_rate").mean for policy in POLICIES}


def home(site, user_id="new", k=3, **fields):
    return site.recommend(user_id, k, placement="home", **fields).items


def test_the_ranker_beats_every_counter_and_the_blend_beats_trending(trained, split):
    learnt = hit_rates(trained, split)
    blend = hit_rates(Trained(TrainedModel.empty(), trained.snapshot), split)
    assert learnt["default"] > max(blend["default"], *(learnt[name] for name in COUNTING))
    assert blend["default"] > blend["trending"]


def test_no_list_can_see_its_own_future(trained, split):
    """From one moment on, its own included, every event is given to another item."""
    at = split.later["time"][split.later.height // 2]
    whole = traffic()
    changed = pl.when(pl.col("time") >= at).then("other-" + pl.col("item_id")).otherwise("item_id")
    feedback = whole.feedback.with_columns(item_id=changed)
    item_ids = feedback["item_id"].unique(maintain_order=True)
    other = split_by_time(
        replace(
            whole,
            feedback=feedback,
            items=[Item(item_id=i) for i in item_ids],
            unlisted=frozenset(item_ids),
        )
    )
    runs = [played(trained, split), played(train_on(other.history, ["default"], 0), other)]
    before, after = (
        [[lists for moment, lists in run if (moment.time <= at) == is_early] for run in runs]
        for is_early in (True, False)
    )
    assert len(before[0]) > 100
    assert before[0] == before[1]
    assert after[0] != after[1]


def test_a_source_that_adds_nothing_is_not_computed(trained, taste_model):
    dropped = {name for name, added in trained.contributions.items() if not added.kept}
    sources = TrainedRanker.of(trained.model).sources
    assert dropped
    assert "follows" not in dropped
    assert {name for bit, name in enumerate(SOURCES) if not sources >> bit & 1} == dropped
    assert TrainedRanker.of(taste_model).sources == TASTE_ALONE


def test_a_reason_names_the_source_and_the_item_that_led_there(site):
    assert {item.reason.kind for item in home(site)} == {"trending"}
    site.feedback("ada", "item-41", "view")
    best = home(site, "ada")[0]
    assert (best.item_id, best.reason.item_id) == ("item-48", "item-41")
    assert best.reason.kind in ("follows", "together")


def test_a_list_is_full_and_within_its_filters_whatever_the_sources_know(site):
    site.put_items(
        [Item(item_id=f"cold-{n}", categories=("cold",), added_at=1) for n in range(500)]
    )
    assert {item.item_id[:4] for item in home(site, k=100, categories=["cold"])} == {"cold"}
    assert len(home(site, k=100, categories=["cold"])) == 100
    assert len(home(site, candidates=["cold-1", "item-3"])) == 2
    assert home(site, favourite_categories=["cold"], k=30)[-1].reason.kind in (
        "favourite",
        "trending",
    )


@pytest.mark.parametrize(
    "details",
    [
        lambda words: {"title": words},
        lambda words: {"description": words},
        lambda words: {"attributes": {"style": words.split()}},
    ],
    ids=["title", "description", "attributes"],
)
def test_its_words_place_an_item_that_has_no_events(site, details):
    words = {
        "item-41": "red enamel teapot",
        "item-42": "garden hose reel",
        "teapot": "blue enamel teapots",
        "hose": "long garden hose",
    }
    site.put_items([Item(item_id=name, added_at=1, **details(own)) for name, own in words.items()])
    assert site.similar("teapot", 1).items[0].item_id == "item-41"
    page = {item.item_id: item.reason for item in home(site, k=10, context_items=["teapot"])}
    assert (page["item-41"].kind, page["item-41"].item_id) == ("text", "teapot")
    page = [item.item_id for item in home(site, k=10, context_items=["item-41"])]
    assert "teapot" in page
    assert "hose" not in page


def test_a_cold_item_deep_in_a_large_catalogue_is_found_by_its_words():
    items = [Item(item_id=f"m{n:05}", title=f"{n * 7919:x}") for n in range(2 * HEAD)]
    items[HEAD + 500] = Item(item_id="m04596", title="blue enamel teapots")
    data = traffic(visits=20)
    data = replace(
        data,
        items=[
            *items,
            *(
                Item(item_id=i.item_id, title="red enamel teapot" * (i is data.items[0]))
                for i in data.items
            ),
        ],
    )
    site = Recommender.fit(data, policies=["default"])
    assert "m04596" in [
        item.item_id for item in home(site, k=20, context_items=[data.feedback["item_id"][0]])
    ]


def test_context_improves_a_visitors_very_first_list(clock):
    site = Recommender(
        TrainedModel.empty(),
        [Item(item_id=name, added_at=1) for name in ("sport", "money", "weather")],
        clock=clock,
    )
    for number in range(100):
        referrer, item_id = [
            ("fans", "sport"),
            ("bank", "money"),
            ("bank", "money"),
            ("fans", "sport"),
            ("bank", "money"),
        ][number % 5]
        site.feedback(number, item_id, "view", context={"referrer": referrer})
    for _ in range(2):
        firsts = [home(site, context=context)[0].item_id for context in ({}, {"referrer": "fans"})]
        assert firsts == ["money", "sport"]
        site.retrain()


def test_the_gate_rejects_a_damaged_ranker_and_passes_a_sound_one(trained, split):
    sound = trained.model
    flipped = sound.constants | {"ranker.weight_2": -3 * sound.constants["ranker.weight_2"]}
    damaged = replace(sound, constants=flipped)
    assert gate.compare_rankers(damaged, sound, trained.held_out).is_worse
    assert not gate.compare_rankers(sound, damaged, trained.held_out).is_worse
    again = train_on(split.history, ["default"], 1).model
    assert not gate.compare_rankers(again, sound, trained.held_out).is_worse


def test_retraining_learns_a_ranker_and_idle_visitors_change_nothing(clock, tmp_path):
    def retrained(idle_each):
        data = traffic(visits=300)
        site = Recommender(TrainedModel.empty(), data.items, clock=clock)
        for number, (user_id, item_id, _, _, clock.now, *_) in enumerate(
            data.feedback.sort("time").rows()
        ):
            site.feedback(user_id, item_id, "view")
            for idle in range(idle_each):
                site.recommend(f"idle-{number}-{idle}", 2, placement=("feed", "home")[idle % 2])
        site.retrain()
        return site

    busy, quiet = retrained(3), retrained(0)
    assert TrainedRanker.of(busy.world.model).network.weights
    busy.save(tmp_path / "saved")
    loaded = Recommender.load(tmp_path / "saved")
    loaded._clock = clock
    assert home(busy, "visitor-299") == home(quiet, "visitor-299") == home(loaded, "visitor-299")


def test_retraining_adds_a_policy_that_was_asked_for(tastes):
    recommender = Recommender.fit(tastes, policies=["default"])
    before = recommender.recommend("ada", policy="wals", preview=True)
    recommender.retrain()
    assert (before.policy, recommender.recommend("bob", policy="wals").policy) == (
        "default",
        "wals",
    )
    assert recommender.recommend("ada").items == before.items


def test_taste_keeps_a_feed_where_it_does_better_and_only_there(trained, tastes):
    assert TrainedRanker.of(trained.model).in_feeds
    clicks = split_users(tastes).clicks_only().training
    site = Recommender.fit(clicks, policies=["default"])
    assert not TrainedRanker.of(site.world.model).in_feeds
    site.feedback("ada", "punk-0", "click")
    assert {item.reason.kind for item in site.recommend("ada", 3).items} == {"liked"}
    assert ranks_by_signals(site.world.model, is_feed=False)
