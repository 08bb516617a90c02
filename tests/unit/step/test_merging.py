"""Merging a visitor into an account, and reading a history in pages."""

import random

import pytest

from glowplug import Recommender
from glowplug.contracts.events import Erasure, Feedback, Merge
from glowplug.step import Forward, step
from glowplug.users.state import UserState


def known(recommender, user_id):
    return {fact.item_id: fact.events for fact in recommender.profile(user_id).facts}


@pytest.fixture
def merged(recommender):
    recommender.feedback("ada", "folk-0", "view")
    recommender.feedback("visitor", "folk-0", "view")
    recommender.feedback("visitor", "jazz-0", "like", event_id="once")
    recommender.merge("ada", "visitor")
    return recommender


BOTH = {"folk-0": {"view": 2}, "jazz-0": {"like": 1}}


def test_the_account_gains_the_history_once_however_often_it_is_retried(merged):
    merged.merge("ada", "visitor")
    merged.feedback("visitor", "jazz-0", "like", event_id="once")
    assert known(merged, "ada") == BOTH
    assert (known(merged, "visitor"), merged.profile("visitor").merged_into) == ({}, "ada")
    assert merged.recommend("ada", 1).items[0].reason.item_id == "jazz-0"


def test_what_comes_late_for_the_visitor_reaches_the_account_also_after_saving(merged, tmp_path):
    merged.save(tmp_path / "saved")
    loaded = Recommender.load(tmp_path / "saved")
    loaded.feedback("visitor", "soul-0", "cart")
    assert known(loaded, "ada") == BOTH | {"soul-0": {"cart": 1}}
    answer = loaded.recommend("visitor", candidates=["jazz-0", "jazz-1"])
    assert (answer.user_id, [item.item_id for item in answer.items]) == ("visitor", ["jazz-1"])


def test_a_purchase_after_login_credits_the_list_from_before_it(recommender):
    recommender.recommend("ada", placement="home")
    shown = recommender.recommend("visitor", 1, placement="item", candidates=["soul-9"])
    recommender.feedback("visitor", "soul-9", "view")
    recommender.merge("ada", "visitor")
    (bought,) = recommender.apply(
        Feedback(user_id="ada", item_id="soul-9", type="purchase", value=9)
    )
    assert bought.revenue.recommendation_id == shown.recommendation_id


def test_erasing_the_account_erases_its_visitors_and_theirs(merged):
    merged.feedback("earlier", "punk-0", "view")
    merged.merge("later", "earlier")
    merged.merge("ada", "later")
    erased = {outcome.user_id for outcome in merged.apply(Erasure(user_id="ada"))}
    assert erased == {"ada", "visitor", "earlier", "later"}
    assert not merged._states


def test_erasing_the_visitor_takes_their_part_out_of_the_account(merged):
    merged.erase("visitor")
    assert known(merged, "ada") == {"folk-0": {"view": 1}}


def test_erasing_the_middle_of_a_chain_takes_its_visitors_along(merged):
    merged.feedback("family", "punk-0", "view")
    merged.merge("family", "ada")
    merged.erase("ada")
    assert (known(merged, "family"), list(merged._states)) == ({"punk-0": {"view": 1}}, ["family"])
    assert merged.profile("family").feedback_count == 1


def test_a_merge_in_the_instant_after_an_erasure_keeps_the_history(recommender):
    recommender.feedback("visitor", "jazz-0", "view")
    recommender.erase("ada")
    recommender.merge("ada", "visitor")
    assert known(recommender, "ada") == {"jazz-0": {"view": 1}}


def test_a_visitor_belongs_to_one_account(merged):
    with pytest.raises(ValueError, match="another account"):
        merged.merge("bob", "visitor")
    merged.merge("visitor", "ada")
    assert (known(merged, "ada"), known(merged, "bob")) == (BOTH, {})


@pytest.mark.parametrize("seed", range(100))
def test_in_any_order_and_with_doubles_each_event_ends_with_one_user(recommender, seed):
    """Partitions keep no order between them, and a crash sends a forwarded record again."""
    chance, users = random.Random(seed), "abcd"
    states = dict.fromkeys(users, UserState())
    due = [
        Feedback(user_id=chance.choice(users), item_id="jazz-0", type="view", event_id=n)
        for n in range(8)
    ]
    due += [
        Merge(user_id=a, visitor=b, request_id="r")
        for a, b in (chance.sample(users, 2) for _ in range(4))
    ]
    chance.shuffle(due)
    links = {"apps": due}
    for now in range(1, 5_000):
        if not (waiting := [link for link in links.values() if link]):
            break
        event = chance.choice(waiting).pop(0)
        states[event.user_id], outputs = step(
            states[event.user_id], [event], recommender.world, now
        )
        sent = [output.event for output in outputs if isinstance(output, Forward)]
        for one in sent * (1 + (chance.random() < 0.1)):
            links.setdefault((event.user_id, one.user_id), []).append(one)
    assert not waiting
    assert sum(state.feedback_count for state in states.values()) == 8
    assert not any(state.merged_into and state.events for state in states.values())


def test_a_history_is_read_in_pages_that_new_events_do_not_shift(recommender, clock):
    for number in range(25):
        recommender.feedback("ada", f"jazz-{number}", "view", timestamp=1e9 + number // 10)
    whole, paged, after = list(known(recommender, "ada")), [], None
    for number in range(4):
        page = recommender.profile("ada", limit=7, after=after)
        paged, after = paged + [fact.item_id for fact in page.facts], page.next
        recommender.feedback("ada", f"folk-{number}", "view")
    assert (paged, after) == (whole, None)
