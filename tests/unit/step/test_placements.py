"""Each placement's rules for resting, repeats and silence, and lists that are open together."""

import pytest

from glowplug.contracts.events import Feedback, Request, Tick
from glowplug.contracts.outcomes import Ignored

SHELVES = ["home", "item", "cart"]


def ids(answer):
    return [item.item_id for item in answer.items]


@pytest.fixture
def shop(recommender_with, tastes):
    return recommender_with(tastes.items[:40])


def test_a_feed_runs_out(shop):
    assert [len(shop.recommend("ada", 12).items) for _ in range(6)] == [12, 12, 12, 4, 0, 0]


@pytest.mark.parametrize("placement", SHELVES)
class TestOutsideTheFeed:
    def test_every_load_is_full_and_nothing_rests(self, shop, placement):
        loads = [ids(shop.recommend("ada", 12, placement=placement)) for _ in range(6)]
        assert [len(load) for load in loads] == [12] * 6
        assert len(shop.recommend("ada", 40).items) == 40
        assert len(shop.recommend("ada", 40, placement=placement).items) == 40

    def test_silence_is_no_verdict(self, shop, clock, placement):
        shop.recommend("ada", placement=placement)
        outputs = shop.apply(Request(user_id="ada", placement=placement))
        clock.now += 3600
        outputs += shop.apply(Tick(user_id="ada"))
        assert not any(isinstance(output, Ignored) for output in outputs)
        assert shop.profile("ada").fact_count == 0

    def test_only_verdicts_and_context_items_stay_out(self, shop, placement):
        kinds = ["like", "dislike", "rating", "view", "cart", "purchase", "click", "skip"]
        for number, kind in enumerate(kinds):
            shop.feedback("ada", f"jazz-{number}", kind, 2 if kind == "rating" else None)
        shown = ids(shop.recommend("ada", 40, placement=placement, context_items=["jazz-20"]))
        assert {f"jazz-{n}" for n in range(40)} - set(shown) == {f"jazz-{n}" for n in (0, 1, 2, 20)}


def test_an_unknown_placement_is_refused_even_with_nothing_to_serve(recommender_with):
    with pytest.raises(ValueError, match="`placement` must be one of feed, home, item, cart"):
        recommender_with([]).recommend("ada", placement="sidebar")


def test_a_shelf_does_not_close_the_open_feed(shop):
    shop.recommend("ada", 3)
    shop.recommend("ada", 3, placement="home")
    assert {fact.reaction for fact in shop.profile("ada").facts} == {"shown"}


def test_feedback_credits_the_list_that_it_names_or_else_the_last(shop):
    first, second = (shop.recommend("ada", placement=p, candidates=["jazz-0"]) for p in SHELVES[:2])

    def credited(**fields):
        (outcome,) = shop.apply(Feedback(user_id="ada", item_id="jazz-0", type="view", **fields))
        return outcome.showing.recommendation_id, outcome.showing.placement, outcome.clicks

    assert credited(recommendation_id=first.recommendation_id) == (
        first.recommendation_id,
        "home",
        1,
    )
    assert credited() == (second.recommendation_id, "item", 1)
    assert credited(recommendation_id="unknown-1") == (second.recommendation_id, "item", 0)


def test_loading_a_shelf_for_ever_keeps_the_state_bounded_and_the_events_whole(shop):
    shop.feedback("ada", "jazz-0", "purchase", 5)
    for _ in range(600):
        shop.recommend("ada", 40, placement="home")
    assert len(shop._states["ada"].impressions) < 500_000
    assert shop.profile("ada").facts[0].events == {"purchase": 1}
