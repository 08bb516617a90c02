"""Filters, boosts and the other rules, whichever way a list is scored."""

import copy

import pytest
from msgspec.structs import replace

from glowplug import Item, Recommender
from glowplug.config.rules import Rules
from glowplug.contracts import limits
from glowplug.policies import POLICIES
from glowplug.training.offline import train_on
from tests.support.traffic import traffic


def ids(answer):
    return [item.item_id for item in answer.items]


def stocked(items):
    """Every tenth item is from acme, and every three share a parent."""
    return [
        replace(
            item, attributes={"brand": "other" if n % 10 else "acme", "price": n, "parent": n // 3}
        )
        for n, item in enumerate(items)
    ]


@pytest.fixture(scope="module")
def site():
    data = traffic(visits=600)
    return data, train_on(data, ["default"], 0)


@pytest.fixture(params=["taste", "ranker"])
def shop(request, recommender_with, tastes, site, clock):
    if request.param == "taste":
        return recommender_with(stocked(tastes.items))
    data, trained = site
    clock.now = data.feedback["time"].max()
    return Recommender(
        trained.model, stocked(data.items), Rules(), clock, copy.deepcopy(trained.snapshot)
    )


def home(shop, k=10, **fields):
    return ids(shop.recommend("ada", k, placement="home", **fields))


def values(shop, name, item_ids):
    return [shop.get_item(item_id).attributes[name] for item_id in item_ids]


def test_every_policy_keeps_to_the_filter_and_fills_the_list(shop):
    for policy in POLICIES:
        found = home(shop, 12, policy=policy, filter={"brand": "acme", "price": {"lte": 100}})
        assert sorted(values(shop, "price", found)) == list(range(0, 101, 10))


def test_a_list_is_full_when_few_of_very_many_items_match(shop):
    rare = {f"extra-{n}" for n in range(7, 100_000, 5_000)}
    many = (f"extra-{n}" for n in range(100_000))
    shop.put_items(
        [Item(item_id=i, attributes={"rare": i in rare, "half": i[-1] < "5"}) for i in many]
    )
    assert set(home(shop, 20, filter={"rare": True})) == rare
    assert len(set(home(shop, 100, filter={"half": True}))) == 100
    assert rare & set(home(shop, promote=[{"filter": {"rare": True}, "count": 1}]))


def test_exploration_keeps_to_the_filter(recommender_with, tastes):
    shop = recommender_with(stocked(tastes.items), explore_share=0.5)
    shop.put_items(stocked([Item(item_id=f"new-{n}", categories=("jazz",)) for n in range(40)]))
    lists = [shop.recommend(user, filter={"brand": "acme"}) for user in range(20)]
    assert any(item.reason.kind == "exploring" for one in lists for item in one.items)
    assert {brand for one in lists for brand in values(shop, "brand", ids(one))} == {"acme"}
    buried = shop.recommend(
        "ada", boost=[{"filter": {"item_id": {"in": [f"new-{n}" for n in range(40)]}}, "by": 1e-6}]
    )
    assert not any(item_id.startswith("new") for item_id in ids(buried))


def test_a_boost_moves_items_by_as_much_as_it_says(shop):
    def from_acme(by):
        return values(
            shop, "brand", home(shop, boost=[{"filter": {"brand": "acme"}, "by": by}])
        ).count("acme")

    assert home(shop, boost=[{"filter": {"brand": "acme"}, "by": 1}]) == home(shop)
    assert 0 == from_acme(1e-6) <= from_acme(1) < from_acme(5) <= from_acme(1e6) == 10


def test_a_promotion_keeps_places_for_the_best_matches_inside_the_filter(shop):
    dear = {"price": {"gte": 130}}
    best = home(shop, 3, filter=dear | {"brand": "other"})
    found = home(shop, 5, filter={"brand": "other"}, promote=[{"filter": dear, "count": 3}])
    assert set(best) <= set(found)
    assert values(shop, "brand", found) == ["other"] * 5
    assert home(shop, promote=[{"filter": {"brand": "nobody"}, "count": 3}]) == home(shop)


def test_distinct_by_fills_the_list_with_one_item_of_each_value(shop):
    found = home(shop, 40, distinct_by="parent")
    assert len(set(values(shop, "parent", found))) == 40
    assert found[0] == home(shop)[0]
    assert sorted(values(shop, "brand", home(shop, distinct_by="brand"))) == ["acme", "other"]
    assert len(home(shop, distinct_by="nothing has this")) == 10


@pytest.mark.parametrize("kind", ["view", "click", "cart", "purchase"])
def test_repeats_false_leaves_out_what_the_user_has_had(shop, kind):
    had, other = home(shop, 2)
    shop.feedback("ada", had, kind)
    assert set(home(shop, candidates=[had, other])) == {had, other}
    assert home(shop, candidates=[had, other], repeats=False) == [other]


def test_pages_hold_every_match_once_and_then_stay_empty(shop):
    after, pages = None, []
    for _ in range(5):
        page = shop.recommend("ada", 8, placement="home", filter={"price": {"lt": 20}}, after=after)
        home(shop)  # Another shelf in between.
        after = page.recommendation_id
        pages.append(ids(page))
    assert list(map(len, pages)) == [8, 8, 4, 0, 0]
    assert len({item_id for page in pages for item_id in page}) == 20


def test_an_array_of_requests_has_no_item_in_two_answers_and_can_be_retried(shop):
    requests = [
        {"user_id": "ada", "placement": "home", "k": 5, "request_id": n}
        for n in range(limits.REQUESTS_AT_ONCE)
    ]
    answers = shop.recommend_all(requests)
    assert len({item_id for answer in answers for item_id in ids(answer)}) == 100
    assert shop.recommend_all(requests) == answers
    with pytest.raises(ValueError, match="`user_id` must be the same"):
        shop.recommend_all([{"user_id": "ada"}, {"user_id": "bob"}])


def test_include_returns_only_what_it_names(shop):
    (item,) = shop.recommend("ada", 1, include=["price", "year", "colour"]).items
    whole = shop.get_item(item.item_id)
    assert (item.attributes, item.year) == ({"price": whole.attributes["price"]}, whole.year)
    assert not item.categories
    assert (
        shop.recommend("ada", 1, include=["attributes"]).items[0].attributes.keys()
        == whole.attributes.keys()
    )


def test_a_request_adds_to_its_placement_which_is_saved_and_can_be_deleted(shop, tmp_path):
    shop.put_placement("sale", base="home", filter={"brand": "acme"}, policy="popular")
    shop.save(tmp_path / "saved")
    answer = Recommender.load(tmp_path / "saved").recommend(
        "ada", placement="sale", filter={"price": {"lt": 15}}
    )
    assert (answer.placement, answer.policy) == ("sale", "popular")
    assert sorted(values(shop, "price", ids(answer))) == [0, 10]
    shop.delete_placement("sale")
    with pytest.raises(ValueError, match="`placement`"):
        shop.recommend("ada", placement="sale")


@pytest.mark.parametrize(
    ("name", "fields", "named"),
    [
        ("home", {"base": "home"}, "name"),
        ("x", {"base": "sidebar"}, "base"),
        ("x", {"base": "home", "policy": "best"}, "policy"),
        ("x", {"base": "home", "boost": [{"filter": {}, "by": 0}]}, "by"),
        ("x", {"base": "home", "promote": [{"filter": {"a": {"b": 1}}, "count": 1}]}, "filter.a.b"),
    ],
)
def test_a_bad_placement_is_refused(recommender, name, fields, named):
    with pytest.raises(ValueError, match=named):
        recommender.put_placement(name, **fields)
