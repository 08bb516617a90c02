"""Events that repeat, carry money, are undone, or have a name of the app's own."""

import pytest

from glowplug import Recommender, Scale
from glowplug.config.rules import Rules
from glowplug.contracts.events import Feedback, Import, ImportRow

DAY = 24 * 3600


def send(recommender, kind, item_id="jazz-0", **fields):
    return recommender.apply(Feedback(user_id="ada", item_id=item_id, type=kind, **fields))[0]


def show(recommender, placement="home"):
    return recommender.recommend(
        "ada", placement=placement, candidates=["jazz-0"]
    ).recommendation_id


def counts(recommender):
    return {fact.item_id: fact.events for fact in recommender.profile("ada").facts}


def import_rows(recommender, *rows):
    batch = Import(user_id="ada", scale=Scale(), rows=list(rows), request_id="r")
    return recommender.apply(batch)


def test_each_repeat_counts_but_only_the_first_on_a_list_is_its_click(recommender):
    show(recommender)
    outcomes = [send(recommender, kind) for kind in ("view", "view", "cart", "purchase")]
    assert [(one.reward, one.clicks) for one in outcomes] == [(1, 1), (1, 0), (1, 0), (1, 0)]
    assert counts(recommender) == {"jazz-0": {"view": 2, "cart": 1, "purchase": 1}}


def test_revenue_goes_to_the_named_list_or_else_to_the_last_click_for_a_week(recommender, clock):
    clicked = show(recommender)
    send(recommender, "view")
    clock.now += 6 * DAY
    unclicked = show(recommender, "item")
    assert send(recommender, "purchase", value=9.5).revenue.recommendation_id == clicked
    named = send(recommender, "purchase", value=2, recommendation_id=unclicked).revenue
    assert (named.recommendation_id, named.placement, named.amount) == (unclicked, "item", 2)
    clock.now += 8 * DAY
    assert send(recommender, "purchase", value=1).revenue is None


def test_undo_withdraws_the_latest_of_its_type_with_its_revenue_and_only_once(recommender):
    show(recommender)
    for kind, value in [("purchase", 3), ("purchase", 4), ("view", None)]:
        send(recommender, kind, value=value)
    assert send(recommender, "purchase", undo=True, event_id="u").revenue.amount == -4
    recommender.feedback("ada", "jazz-0", "purchase", undo=True, event_id="u")
    assert counts(recommender) == {"jazz-0": {"purchase": 1, "view": 1}}


def test_undoing_a_verdict_brings_back_the_one_before_and_then_the_item(recommender):
    send(recommender, "rating", value=2)
    send(recommender, "rating", value=5)
    send(recommender, "rating", undo=True)
    assert recommender.profile("ada").facts[0].value == 2
    send(recommender, "rating", undo=True)
    assert recommender.recommend("ada", candidates=["jazz-0"]).items


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"type": "watched"}, "type"),
        ({"type": "purchase", "value": -1}, "value"),
        ({"type": "like", "value": 1}, "value"),
        ({"type": "view", "context": {"page": {"nested": 1}}}, "context"),
        ({"type": "view", "context": dict.fromkeys(map(str, range(33)), 1)}, "context"),
    ],
)
def test_what_does_not_suit_the_type_is_refused(recommender, fields, named):
    with pytest.raises(ValueError, match=named):
        recommender.feedback("ada", "jazz-0", **fields)


def test_a_custom_type_acts_like_its_model_and_is_counted_under_its_own_name(recommender_with):
    recommender = recommender_with(event_types="watched=view, bookmark=like")
    assert send(recommender, "watched", context={"tv": True}).context == {"tv": True}
    send(recommender, "bookmark", "jazz-1")
    assert counts(recommender) == {"jazz-0": {"watched": 1}, "jazz-1": {"bookmark": 1}}
    (item,) = recommender.recommend("ada", candidates=["jazz-0", "jazz-1"]).items
    assert item.item_id == "jazz-0"


@pytest.mark.parametrize("setting", ["watched", "watched=seen", "view=like"])
def test_a_custom_type_must_be_new_and_act_like_a_built_in_one(setting):
    with pytest.raises(ValueError, match="NEW=KNOWN"):
        Rules(event_types=setting)


def test_equal_rows_are_repeats_and_an_overlapping_export_adds_only_what_is_new(recommender):
    first, second, third = (ImportRow("a", "view", time=100, repeat=n) for n in range(3))
    import_rows(recommender, first, second)
    imported, receipt = import_rows(
        recommender, first, second, third, ImportRow("a", "view", time=101)
    )
    assert (imported.times, receipt.known) == ([100, 101], 2)
    assert counts(recommender) == {"a": {"view": 4}}


def test_an_import_knows_the_events_that_came_live(recommender):
    send(recommender, "view", "a", event_id="e1")
    send(recommender, "view", "b", timestamp=100)
    (receipt,) = import_rows(
        recommender, ImportRow("a", "view", time=5, event_id="e1"), ImportRow("b", "view", time=100)
    )
    assert receipt.known == 2


def test_a_retry_or_an_old_export_does_not_bring_an_erased_user_back(recommender, tmp_path):
    send(recommender, "like", event_id="e1")
    recommender.erase("ada")
    recommender.save(tmp_path / "saved")
    assert b'"ada"' not in (tmp_path / "saved").read_bytes()
    for one in (recommender, Recommender.load(tmp_path / "saved")):
        one.feedback("ada", "jazz-0", "like", event_id="e1")
        (receipt,) = import_rows(one, ImportRow("a", "view", time=100))
        assert (receipt.erased, counts(one)) == (1, {})


def test_an_event_credits_no_list_from_after_it_and_a_visit_none_from_weeks_before(
    recommender, clock
):
    first, clicked_at = show(recommender), clock.now + 10
    clock.now += 3600
    show(recommender)
    assert send(recommender, "view", timestamp=clicked_at).showing.recommendation_id == first
    assert send(recommender, "purchase", value=9, timestamp=clicked_at - DAY).revenue is None
    clock.now += 60 * DAY
    late = [send(recommender, "purchase", value=9) for _ in range(2)]
    assert [(one.showing, one.revenue) for one in late] == [(None, None)] * 2


def test_a_purchase_does_not_take_the_next_ones_revenue_from_the_click(recommender, clock):
    clicked = show(recommender)
    send(recommender, "view")
    show(recommender, "item")
    clock.now += 1
    assert {send(recommender, "purchase", value=1).revenue.recommendation_id for _ in range(2)} == {
        clicked
    }


def test_a_new_shelf_is_credited_however_full_the_state_is(recommender_with, clock):
    recommender = recommender_with(rest_seconds=1)
    for _ in range(100):
        clock.now += 2
        recommender.recommend("ada", 100)
    assert send(recommender, "purchase", value=1, recommendation_id=show(recommender)).revenue


def test_an_export_with_ids_repeats_nothing_that_came_without_them(recommender):
    import_rows(recommender, ImportRow("a", "view", time=100))
    import_rows(
        recommender,
        *(ImportRow("a", "view", time=100, event_id=f"e{n}", repeat=n) for n in range(2)),
    )
    assert counts(recommender) == {"a": {"view": 2}}


def test_the_last_rating_of_a_corrected_file_stands(recommender):
    for values in [(3, 5), (1, 5), (1, 2), (1, 2)]:
        outputs = import_rows(
            recommender, *(ImportRow("a", "rating", v, repeat=n) for n, v in enumerate(values))
        )
        assert recommender.profile("ada").facts[0].value == values[-1]
    assert outputs[0].known == 2


def test_a_return_that_is_imported_before_its_purchase_withdraws_it(recommender):
    import_rows(recommender, ImportRow("a", "purchase", time=200, undo=True))
    import_rows(recommender, *(ImportRow("a", "purchase", 1, time) for time in (50, 100, 300)))
    import_rows(recommender, ImportRow("b", "view"))
    assert counts(recommender) == {"a": {"purchase": 2}, "b": {"view": 1}}
