"""What is served: filters, repeats, retries, reasons and the live catalogue."""

import pytest
from msgspec.structs import replace

from glowplug import Item, Recommender
from glowplug.contracts.errors import RequestConflictError
from glowplug.contracts.events import Request, Retraction
from glowplug.contracts.outcomes import Retracted
from glowplug.datasets.facts import imported_facts
from glowplug.policies.trained import HEAD, TrainedModel
from glowplug.training.fitting import train
from tests.support.tastes import genre_of, taste_dataset


def ids(answer):
    return [item.item_id for item in answer.items]


def test_a_like_changes_the_very_next_list(recommender):
    for genre in ("punk", "soul"):
        recommender.feedback(genre, f"{genre}-0", "like")
        recommender.feedback(genre, f"{genre}-1", "like")
        assert {genre_of(item) for item in ids(recommender.recommend(genre, 5))} == {genre}


def test_pages_never_overlap(recommender_with, tastes):
    recommender = recommender_with(tastes.items[:12])
    pages = [ids(recommender.recommend("ada", 5)) for _ in range(4)]
    assert [len(page) for page in pages] == [5, 5, 2, 0]
    assert len({item for page in pages for item in page}) == 12


@pytest.mark.parametrize(("k", "count"), [(3, 3), (10, 4)])
def test_a_list_is_as_full_as_its_filters_allow(recommender_with, tastes, k, count):
    answer = recommender_with(tastes.items[:6]).recommend("ada", k, exclude=["jazz-0", "jazz-1"])
    assert len(answer.items) == count
    assert not {"jazz-0", "jazz-1"} & set(ids(answer))


def test_filters_combine_and_ignore_what_is_unknown(recommender):
    answer = recommender.recommend(
        "ada",
        categories=["folk", "punk", "polka"],
        candidates=["folk-3", "folk-3", "folk-4", "punk-9", "jazz-0", "nothing"],
        exclude=["folk-4", "nothing"],
    )
    assert sorted(ids(answer)) == ["folk-3", "punk-9"]
    assert ids(recommender.recommend("ada", candidates=[])) == []


def test_scores_never_rise_down_the_list(recommender):
    scores = [item.score for item in recommender.recommend("ada", 50).items]
    assert scores == sorted(scores, reverse=True)


@pytest.mark.parametrize(
    ("kind", "value", "comes_back"),
    [
        ("click", None, True),
        ("skip", None, True),
        ("like", None, False),
        ("dislike", None, False),
        ("rating", 2, False),
    ],
)
def test_verdicts_exclude_for_good_and_the_rest_only_rest(
    recommender_with, tastes, clock, kind, value, comes_back
):
    recommender = recommender_with(tastes.items[:1], rest_seconds=100)
    recommender.feedback("ada", "jazz-0", kind, value)
    assert not recommender.recommend("ada").items
    assert (
        bool(recommender.recommend("ada", candidates=["jazz-0"], preview=True).items) == comes_back
    )
    clock.now += 101
    assert bool(recommender.recommend("ada").items) == comes_back
    assert not recommender.recommend("ada").items


def test_a_preview_records_nothing(recommender):
    previewed = recommender.recommend("ada", preview=True, favourite_categories=["soul"])
    assert recommender.profile("ada").fact_count == 0
    assert recommender.profile("ada").favourite_categories == ()
    assert ids(recommender.recommend("ada", favourite_categories=["soul"])) == ids(previewed)


def test_a_retry_gets_the_same_answer_less_what_was_deleted(recommender, clock):
    first = recommender.recommend("ada", 5, request_id="r")
    recommender.feedback("ada", ids(first)[0], "dislike")
    recommender.recommend("ada", 5)
    clock.now += 5
    assert recommender.recommend("ada", 5, request_id="r") == first
    recommender.put_items([Item(item_id=ids(first)[1], deleted=True)])
    assert ids(recommender.recommend("ada", 5, request_id="r")) == ids(first)[:1] + ids(first)[2:]
    assert recommender.profile("ada").turns == 10


def test_an_expired_request_changes_nothing(recommender, clock):
    assert recommender.apply(Request(user_id="ada", deadline=clock.now - 1)) == []
    assert recommender.profile("ada").turns == 0


def test_a_retracted_list_teaches_nothing_even_after_a_later_one(recommender):
    unseen = recommender.recommend("ada", 3, request_id="lost")
    seen = recommender.recommend("ada", 3)
    (outcome,) = recommender.apply(Retraction(user_id="ada", request_id="lost"))
    assert isinstance(outcome, Retracted)
    assert list(outcome.positions) == ids(unseen)
    assert {fact.item_id for fact in recommender.profile("ada").facts} == set(ids(seen))
    assert recommender.apply(Retraction(user_id="ada", request_id="lost")) == []


def test_a_retracted_list_does_not_rest_what_it_showed_again(recommender_with, tastes, clock):
    recommender = recommender_with(tastes.items[:1], rest_seconds=100)
    recommender.feedback("ada", "jazz-0", "click")
    before = recommender.profile("ada").facts
    clock.now += 101
    assert recommender.recommend("ada", request_id="lost").items
    recommender.apply(Retraction(user_id="ada", request_id="lost"))
    assert recommender.profile("ada").facts == before


def test_a_large_new_catalogues_tail_is_reached_by_favourites_and_by_chance():
    items = [Item(item_id=f"a{n:05}", categories=("rock",)) for n in range(2 * HEAD)]
    items += [Item(item_id=f"z{n}", categories=("jazz",)) for n in range(20)]
    recommender = Recommender(TrainedModel.empty(), items)
    assert all(
        i[0] == "z" for i in ids(recommender.recommend("ada", favourite_categories=["jazz"]))
    )
    served = {item for user in range(20) for item in ids(recommender.recommend(user, 50))}
    assert max(served) > items[HEAD].item_id


def test_retracting_an_earlier_attempt_spares_the_retry_that_was_delivered(recommender, clock):
    for seconds in (1, 2):
        recommender.apply(Request(user_id="ada", k=3, request_id="r", deadline=clock.now + seconds))
    assert (
        recommender.apply(Retraction(user_id="ada", request_id="r", deadline=clock.now + 1)) == []
    )
    assert recommender.profile("ada").fact_count == 3


def test_favourite_categories_steer_the_first_list(recommender):
    for genre in ("folk", "soul"):
        answer = recommender.recommend(genre, 5, favourite_categories=[genre])
        assert {genre_of(item) for item in ids(answer)} == {genre}
        assert {item.reason.kind for item in answer.items} == {"favourite"}
        assert recommender.profile(genre).favourite_categories == (genre,)


def test_a_reason_names_the_liked_item_behind_it(recommender):
    assert {item.reason.kind for item in recommender.recommend("new").items} == {"popular"}
    recommender.feedback("ada", "punk-0", "like")
    recommender.feedback("ada", "folk-0", "like")
    for genre in ("punk", "folk"):
        (item,) = recommender.recommend("ada", 1, categories=[genre]).items
        assert (item.reason.kind, item.reason.title) == ("liked", f"{genre.title()} 0")
    (item,) = recommender.recommend("ada", 1, policy="popular").items
    assert item.reason.kind == "popular"


def test_a_deleted_item_leaves_lists_and_similar_items_which_stay_full(recommender):
    best = ids(recommender.recommend("ada", 1, preview=True))[0]
    neighbour = recommender.similar(best).items[0].item_id
    recommender.put_items([Item(item_id=best, deleted=True)])
    for answer in (recommender.recommend("ada", 100), recommender.similar(neighbour, 100)):
        assert len(answer.items) == 100
        assert best not in ids(answer)
    with pytest.raises(KeyError):
        recommender.similar(best)


@pytest.mark.parametrize("metric", ["cosine", "dot", "euclidean"])
def test_similar_items_share_a_genre(recommender, metric):
    similar = ids(recommender.similar("soul-2", 5, metric))
    assert {genre_of(item) for item in similar} == {"soul"}
    assert "soul-2" not in similar


@pytest.mark.parametrize(
    "bad", [{"k": 0}, {"k": -1}, {"k": 10**12}, {"k": 1.5}, {"metric": "cosin"}]
)
def test_similar_refuses_what_the_api_refuses(recommender, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        recommender.similar("soul-2", **bad)


def test_a_new_item_is_served_at_once_from_its_content(recommender):
    new = [Item(item_id=f"{genre}-new", categories=(genre,)) for genre in ("jazz", "punk")]
    recommender.put_items(new)
    for genre in ("jazz", "punk"):
        for n in range(3):
            recommender.feedback(genre, f"{genre}-{n}", "like")
        answer = recommender.recommend(genre, 1, candidates=["jazz-new", "punk-new"])
        assert ids(answer) == [f"{genre}-new"]


def test_favourites_follow_an_edit_of_an_items_categories(recommender, tastes):
    recommender.put_items([replace(tastes.items[1], categories=("polka",))])
    (first,) = recommender.recommend("ada", 1, favourite_categories=["polka"]).items
    assert (first.item_id, first.reason.kind) == ("jazz-1", "favourite")
    assert "jazz-1" not in ids(recommender.recommend("bob", 50, categories=["jazz"]))


def test_an_empty_list_of_favourites_clears_them_and_none_leaves_them(recommender):
    recommender.recommend("ada", favourite_categories=["folk"])
    recommender.recommend("ada")
    assert recommender.profile("ada").favourite_categories == ("folk",)
    recommender.recommend("ada", favourite_categories=[])
    assert recommender.profile("ada").favourite_categories == ()


def explored(recommender):
    lists = (recommender.recommend(user, 20, preview=True).items for user in range(20))
    return {item.item_id for items in lists for item in items if item.reason.kind == "exploring"}


def test_an_item_that_is_put_is_explored_but_one_that_comes_back_is_not(recommender, tastes):
    recommender.put_items([Item(item_id="soul-39", deleted=True)])
    recommender.put_items([tastes.items[-1]])
    assert not explored(recommender)
    recommender.put_items([Item(item_id="brand-new")])
    assert explored(recommender) == {"brand-new"}


def test_an_item_is_new_from_when_it_is_published(recommender, clock):
    recommender.put_items([Item(item_id="embargoed", published_at=clock.now + 1e6)])
    clock.now += 1e6
    assert explored(recommender) == {"embargoed"}


def test_a_request_id_cannot_be_reused_for_another_body(recommender):
    recommender.recommend("ada", 5, request_id="r")
    with pytest.raises(RequestConflictError):
        recommender.recommend("ada", 6, request_id="r")
    assert recommender.profile("ada").turns == 5


def test_any_number_of_parallel_lists_can_be_retracted(recommender):
    for number in range(30):
        recommender.recommend("ada", 2, request_id=number)
    for number in range(30):
        assert recommender.apply(Retraction(user_id="ada", request_id=str(number)))
    assert recommender.profile("ada").fact_count == 0


def test_the_latest_likes_are_those_with_the_latest_timestamps(recommender):
    recommender.feedback("ada", "punk-0", "like", timestamp=2e8)
    for number in range(250):  # More than a reason looks back over.
        recommender.put_items([Item(item_id=f"old-{number}", added_at=1)])
        recommender.feedback("ada", f"old-{number}", "like", timestamp=1e8 + number)
    (item,) = recommender.recommend("ada", 1, categories=["punk"]).items
    assert item.reason.item_id == "punk-0"


def test_default_answers_for_a_policy_that_is_not_trained_and_says_so(recommender):
    shown, answer = recommender.apply(Request(user_id="ada", policy="thompson"))
    assert (answer.policy, shown.policy, shown.assigned) == ("default", "default", False)
    assert ids(answer) == ids(recommender.recommend("bob"))


def test_a_catalogue_alone_is_served():
    recommender = Recommender(TrainedModel.empty(), [Item(item_id=str(n)) for n in range(5)])
    assert len(recommender.recommend("ada", 3).items) == 3
    assert Recommender(TrainedModel.empty(), []).recommend("ada").items == []


def test_pruning_a_large_catalogue_still_fills_every_list():
    tastes = taste_dataset(users=40)
    tail = [Item(item_id=f"tail-{n}", categories=("tail",)) for n in range(HEAD + 100)]
    rare = [Item(item_id=f"zz-{n}", categories=("rare",)) for n in range(7)]
    items = [*tastes.items, *tail, *rare]
    model = train(imported_facts(tastes), items, policies=["default"])
    recommender = Recommender(model, items)
    recommender.feedback("ada", "zz-0", "like")
    assert len(recommender.recommend("ada", 10, categories=["rare"], preview=True).items) == 6
    head = model.item_ids[:HEAD]
    answer = recommender.recommend("ada", 100, exclude=head)
    assert len(set(ids(answer)) - set(head)) == 100


def test_users_are_assigned_stably_and_by_weight(recommender_with):
    rules = recommender_with(policies="default:3,popular:1").world.rules
    reordered = recommender_with(policies="popular:1,default:3").world.rules
    assigned = [rules.assigned_policy(str(user)) for user in range(4000)]
    assert assigned == [reordered.assigned_policy(str(user)) for user in range(4000)]
    assert assigned.count("popular") == pytest.approx(1000, abs=80)


def test_an_outcome_tells_an_override_from_an_assignment(recommender):
    shown, _ = recommender.apply(Request(user_id="ada"))
    overridden, _ = recommender.apply(Request(user_id="bob", policy="popular"))
    assert (shown.policy, shown.assigned) == ("default", True)
    assert (overridden.policy, overridden.assigned) == ("popular", False)


def test_an_unknown_policy_is_refused_by_name(recommender, recommender_with):
    with pytest.raises(ValueError, match="`policy` must be one of"):
        recommender.recommend("ada", policy="best")
    with pytest.raises(ValueError, match="'best'"):
        recommender_with(policies="best")
