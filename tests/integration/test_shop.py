"""Rules, the living catalogue, login and the serving key, over HTTP with two replicas."""

import signal
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from glowplug.contracts import limits
from glowplug.storage.archive import Archive
from glowplug.storage.store import Store
from tests.support.deployment import deployed, eventually, new_user, patient_settings

SERVICES = ["request", "bandit-worker", "model-refresh"]
STOCK = [
    {
        "item_id": f"sku-{n:02}",
        "title": f"{'Red' if n % 2 else 'Blue'} mug",
        "attributes": {"price": n},
    }
    for n in range(40)
]


@pytest.fixture(scope="module")
def shop(kafka, tmp_path_factory):
    settings = patient_settings(kafka, retrain_seconds=3600, api_key="boss", serving_key="clerk")
    with deployed(tmp_path_factory.mktemp("shop"), settings, services=SERVICES) as deployment:
        deployment.http.headers["x-api-key"] = "boss"
        deployment.http.post("/v1/items", json=STOCK).raise_for_status()
        eventually(lambda: len(deployment.item_ids("a", 40, preview=True)) == 40)
        yield deployment


@pytest.fixture(scope="module")
def replica(shop, tmp_path_factory):
    """A second request service, which soon falls back."""
    settings = shop.settings.model_copy(update={"deadline_seconds": 0.2, "port": None})
    with deployed(tmp_path_factory.mktemp("replica"), settings, services=["request"]) as other:
        other.http.headers["x-api-key"] = "boss"
        yield other


def item(deployment, item_id):
    return deployment.http.get(f"/v1/items/{item_id}").json()


@pytest.mark.parametrize(
    ("rules", "field"),
    [
        ({"filter": {"price": {"below": 3}}}, ["filter", "price", "below"]),
        ({"boost": [{"filter": {}, "by": -1}]}, ["boost", 0, "by"]),
        ({"promote": [{"filter": {"year": "x"}, "count": 1}]}, ["promote", 0, "filter", "year"]),
        ({"promote": [{"filter": {}}]}, ["promote", 0, "count"]),
        ({"distinct_by": ""}, ["distinct_by"]),
    ],
)
def test_a_malformed_rule_gets_a_422_that_names_it(shop, rules, field):
    for answer, prefix in (
        (shop.http.post("/v1/recommendations", json={"user_id": "a"} | rules), []),
        (shop.http.post("/v1/recommendations", json=[{"user_id": "a"} | rules]), [0]),
        (shop.http.put("/v1/placements/x", json={"base": "home"} | rules), []),
    ):
        assert (answer.status_code, answer.json()["detail"][0]["loc"]) == (
            422,
            ["body", *prefix, *field],
        )


def test_a_placement_holds_on_every_replica_and_in_the_fallback(shop, replica):
    cheap = {"base": "home", "filter": {"price": {"lt": 2}}}
    assert shop.http.put("/v1/placements/cheap", json=cheap).status_code == 202
    assert sorted(shop.item_ids("a", placement="cheap")) == ["sku-00", "sku-01"]
    eventually(lambda: replica.http.get("/v1/placements/cheap").json() == cheap)
    shop.services["bandit-worker"].send_signal(signal.SIGSTOP)
    try:
        page = [
            {"user_id": "a", "placement": "cheap", "k": k, "include": ["price"]} for k in (1, 5)
        ]
        answers = replica.http.post("/v1/recommendations", json=page).json()
    finally:
        shop.services["bandit-worker"].send_signal(signal.SIGCONT)
    assert [answer["fallback"] for answer in answers] == [True, True]
    assert sorted(one["attributes"]["price"] for answer in answers for one in answer["items"]) == [
        0,
        1,
    ]
    replica.http.delete("/v1/placements/cheap")
    eventually(lambda: "cheap" not in shop.http.get("/v1/placements").json())
    assert shop.http.post("/v1/recommendations", json=page[0]).status_code == 422


def test_a_page_of_lists_has_no_item_twice(shop):
    page = [{"user_id": "b", "placement": "home", "k": 2}] * limits.REQUESTS_AT_ONCE
    answers = shop.http.post("/v1/recommendations", json=page).json()
    assert len({one["item_id"] for answer in answers for one in answer["items"]}) == 40
    assert shop.http.post("/v1/recommendations", json=[*page, page[0]]).status_code == 422


def test_patches_of_different_fields_at_once_all_apply(shop, replica):
    def patch(number):
        body = {"attributes": {f"field-{number}": number}}
        return (shop, replica)[number % 2].http.patch("/v1/items/sku-05", json=body).status_code

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(patch, range(32))) == {202}
    expected = {"price": 5} | {f"field-{number}": number for number in range(32)}
    eventually(
        lambda: all(item(one, "sku-05")["attributes"] == expected for one in (shop, replica))
    )
    assert item(shop, "sku-05")["title"] == "Red mug"
    eventually(lambda: shop.item_ids("a", filter={"field-3": 3}, preview=True) == ["sku-05"])
    assert shop.http.patch("/v1/items/unknown", json={"available": False}).status_code == 404


def test_the_catalogue_is_searched_in_pages(shop):
    found, after = [], ""
    while after is not None:
        page = shop.http.get(
            "/v1/items", params={"q": "MUG red", "limit": 7, "after": after}
        ).json()
        found, after = found + [one["item_id"] for one in page["items"]], page["next"]
    assert found == [one["item_id"] for one in STOCK[1::2]]


def test_login_across_partitions_reaches_the_log_and_erasure_takes_both(shop):
    account, visitor = (
        next(user for user in iter(new_user, None) if shop.topics.home(user.encode()) == partition)
        for partition in (0, 1)
    )

    def logged():
        shop.run("retrain", "--force")
        events = Archive(Store(shop.stack.settings.store)).events()
        return sorted(
            row
            for row in events.select("user_id", "item_id").rows()
            if row[0] in (account, visitor)
        )

    shop.feedback(visitor, "sku-01", "view")
    shop.feedback("somebody", "sku-01", "like")
    for _ in range(2):
        assert (
            shop.http.post(f"/v1/users/{account}/merge", json={"from": visitor}).status_code == 202
        )
        assert shop.profile(account)["feedback_count"] == 1
    assert shop.http.post("/v1/users/else/merge", json={"from": visitor}).status_code == 409
    shop.feedback(visitor, "sku-02")
    assert shop.item_ids(visitor, candidates=["sku-02", "sku-03"], preview=True) == ["sku-03"]
    assert logged() == [(account, "sku-01"), (account, "sku-02")]
    shop.http.delete(f"/v1/users/{account}")
    eventually(lambda: not shop.profile(visitor).get("merged_into"))
    assert logged() == []


def test_the_serving_key_serves_and_does_nothing_else(shop):
    allowed = {"/v1/recommendations", "/v1/feedback", "/v1/users/{user_id}/merge"}
    paths = shop.http.get("/openapi.json").json()["paths"]
    with httpx.Client(
        base_url=shop.stack.url, headers={"x-api-key": "clerk"}, trust_env=False
    ) as http:
        for path, methods in paths.items():
            for method in methods if path.startswith("/v1/") else ():
                assert http.request(method, path, json={}).status_code == (
                    422 if path in allowed else 403
                )
        assert http.delete("/v1/users/a/merge").status_code == 403
        assert http.post("/v1/recommendations", json={"user_id": "a"}).status_code == 200


def test_a_sync_retires_and_restores(shop, tmp_path):
    def sync(count, *options, **expected):
        rows = [f"{one['item_id']},{100 + n}" for n, one in enumerate(STOCK[:count])]
        (tmp_path / "stock.csv").write_text("\n".join(["sku,price", *rows]))
        return shop.run("import", "--items", tmp_path / "stock.csv", "--sync", *options, **expected)

    def served():
        return len(shop.item_ids("c", 40, filter={"price": {"gte": 100}}, preview=True))

    assert "retire 21 of the 40" in sync(19, succeeds=False)
    assert "19 changed, 21 retired" in sync(19, "--force")
    eventually(lambda: served() == len(shop.item_ids("c", 40, preview=True)) == 19)
    assert "21 restored" in sync(40)
    eventually(lambda: served() == 40)
