"""The re-ranking rules, and the exploration of new items."""

from collections import Counter
from itertools import count
from statistics import mean

import numpy as np
import polars as pl
from msgspec.structs import replace

from glowplug import Item, Recommender
from glowplug.config.rules import Rules
from glowplug.contracts.events import Feedback, Request
from glowplug.datasets.facts import imported_facts
from glowplug.storage.archive import Archive
from glowplug.storage.event_log import EventLog
from glowplug.storage.log_rows import Rows
from glowplug.storage.store import Store
from glowplug.training.fitting import train
from tests.support.tastes import GENRES, genre_of


def fans_list(recommender, k=8):
    for item_id in ("jazz-0", "jazz-1", "jazz-2"):
        recommender.feedback("fan", item_id, "like")
    return [item.item_id for item in recommender.recommend("fan", k).items]


def test_diversity_brings_in_other_tastes(recommender_with):
    plain, diverse = (fans_list(recommender_with(diversity=x)) for x in (0, 0.7))
    assert len(set(map(genre_of, plain))) == 1
    assert len(set(map(genre_of, diverse))) > 1


def test_freshness_brings_newer_items_up(recommender_with):
    def mean_age_rank(item_ids):
        return mean(int(item_id.partition("-")[2]) for item_id in item_ids)

    plain, fresh = (fans_list(recommender_with(freshness=x)) for x in (0, 1))
    assert mean_age_rank(fresh) > mean_age_rank(plain) + 3


def test_no_category_takes_more_than_its_share(recommender_with):
    genres = Counter(map(genre_of, fans_list(recommender_with(category_share=0.5))))
    assert genres["jazz"] == 4
    assert genres.total() == 8


def test_a_share_holds_even_where_one_category_fills_the_best_hundred(recommender_with, tastes):
    items = [replace(item, categories=("common",)) for item in tastes.items[:-1]]
    recommender = recommender_with([*items, tastes.items[-1]], category_share=0.5)
    assert fans_list(recommender, k=2)[1] == tastes.items[-1].item_id


def test_a_share_gives_way_where_the_list_could_not_be_filled(recommender_with):
    answer = recommender_with(category_share=0.2).recommend("ada", 10, categories=["jazz"])
    assert len(answer.items) == 10


def test_a_dislike_pushes_its_neighbours_down(recommender_with):
    def punk_count(penalty):
        recommender = recommender_with(dislike_penalty=penalty)
        recommender.feedback("ada", "punk-5", "dislike")
        answer = recommender.recommend("ada", 20, policy="popular")
        return sum(genre_of(item.item_id) == "punk" for item in answer.items)

    assert punk_count(1) == 0 < punk_count(0)


def test_new_items_take_their_share_of_slots_and_no_more(recommender, clock):
    recommender.put_items([Item(item_id=f"new-{n}", added_at=clock.now) for n in range(50)])
    lists = [recommender.recommend(user, 10).items for user in range(40) for _ in range(2)]
    explored = [item for items in lists for item in items if item.item_id.startswith("new")]
    assert len(explored) == 0.05 * 800
    assert {item.reason.kind for item in explored} == {"exploring"}
    clock.now += Rules().new_item_seconds + 1
    assert not any(i.item_id.startswith("new") for i in recommender.recommend("late", 40).items)


def test_a_new_item_pushes_the_last_one_out_and_overwrites_none(recommender_with, clock):
    best = [item.item_id for item in recommender_with().recommend("ada").items]
    recommender = recommender_with(explore_share=0.2)
    recommender.put_items([Item(item_id=f"new-{n}", added_at=clock.now) for n in range(5)])
    for user in range(20):
        items = recommender.recommend(user).items
        assert [item.item_id for item in items if item.reason.kind != "exploring"] == best[:8]
        assert [item.score for item in items] == sorted(
            (item.score for item in items), reverse=True
        )


def test_a_good_new_item_is_found_and_a_bad_one_dropped(tastes, clock, tmp_path):
    """Live users like their genre as the imported ones did, and 90% like the good new item."""
    rng = np.random.default_rng(0)
    new = [Item(item_id=name, categories=GENRES, added_at=clock.now) for name in ("good", "bad")]
    items = [*tastes.items, *new]
    imported = imported_facts(tastes)
    archive = Archive(Store(str(tmp_path)))
    shown_by_round, sequence = [], count(1)
    for round_number in range(5):
        model = train(pl.concat([imported, archive.facts()]), items, policies=["default"])
        recommender = Recommender(model, items, Rules(explore_impressions=50), clock)
        rows, shown = Rows(), Counter()
        for number in range(150):
            user_id, genre = f"live-{round_number}-{number}", GENRES[number % len(GENRES)]
            for _ in range(4):
                for item in recommender.apply(Request(user_id=user_id, k=5))[-1].items:
                    shown[item.item_id] += 1
                    chance = 0.7 if genre_of(item.item_id) == genre else 0.02
                    liked = rng.random() < (0.9 if item.item_id == "good" else chance)
                    kind = "like" if liked else "skip"
                    feedback = Feedback(user_id=user_id, item_id=item.item_id, type=kind)
                    (outcome,) = recommender.apply(feedback)
                    outcome.seq = next(sequence)
                    rows.add(outcome)
        EventLog(Store(str(tmp_path))).append(0, rows)
        shown_by_round.append(shown)
    first, last = shown_by_round[0], shown_by_round[-1]
    assert min(first["good"], first["bad"]) > 30
    assert last["good"] > 120
    assert last["bad"] < 5
