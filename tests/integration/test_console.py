"""Each page of the console does its job, in a real Chromium and behind a path prefix."""

import json
import re

import pytest
from playwright.sync_api import expect

from glowplug_cli.client.session import connect
from tests.support.browser import MARKUP, assert_accessible, assert_fits_a_phone, watched_page
from tests.support.deployment import deployed, eventually, patient_settings
from tests.support.proxy import Nginx
from tests.support.tastes import taste_dataset, write_files

KEY = "open-sesame"
ODD = f"a/b?c#d {MARKUP}"


@pytest.fixture(scope="module")
def shop(kafka, tmp_path_factory):
    folder = tmp_path_factory.mktemp("console")
    settings = patient_settings(kafka, retrain_seconds=3600, api_key=KEY)
    with deployed(folder, settings) as shop:
        shop.http.headers["x-api-key"] = KEY
        shop.run("import", *write_files(taste_dataset(users=60), folder))
        shop.http.post(
            "/v1/items", json=[{"item_id": ODD, "title": MARKUP, "attributes": {"price": 3}}]
        )
        proxy = Nginx(tmp_path_factory.mktemp("proxy"), shop.stack.url)
        proxy.start()
        shop.url = proxy.url
        yield shop
        proxy.stop()


@pytest.fixture
def page(browser, shop):
    """Wherever a test leaves it, it must fit a phone, be accessible and show text as text."""
    with watched_page(browser, shop.url) as page:
        page.goto(f"{shop.url}/console")
        expect(page.get_by_role("status")).to_have_text("This Glowplug needs its API key.")
        page.keyboard.type(f"{KEY}\n")
        expect(page.get_by_role("heading", level=1)).to_have_text("Overview")
        yield page
        expect(page.locator("main")).to_have_attribute("aria-busy", "false")
        expect(page.locator("main img")).to_have_count(0)
        assert_fits_a_phone(page)
        assert_accessible(page)


def press(page, name, role="button"):
    """With the keyboard."""
    page.get_by_role(role, name=name, exact=True).last.press("Enter")


def visit(page, name):
    press(page, name, "link")
    expect(page.get_by_role("heading", level=1)).to_have_text(name)
    expect(page.get_by_role("heading", level=1)).to_be_focused()


def section(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, exact=True))


def test_the_overview_has_traffic_clicks_revenue_and_trends(page, shop):
    first, *_ = shop.item_ids("buyer", 4, placement="cart")
    shop.feedback("buyer", first, "purchase", value=42)
    eventually(
        lambda: shop.http.get("/v1/figures").json()["placements"].get("cart", {}).get("revenue")
    )
    press(page, "Refresh")
    expect(page.get_by_role("row", name="cart").get_by_role("cell")).to_have_text(
        ["cart", "1", "25.0%", "42"]
    )
    expect(section(page, "Trending now").get_by_role("listitem")).to_have_count(10)


def test_an_item_is_found_edited_and_made_unavailable(page, shop):
    visit(page, "Catalogue")
    page.get_by_role("searchbox").fill("BOLD")
    press(page, "Find")
    press(page, MARKUP, "link")
    expect(section(page, "Similar items").get_by_role("listitem")).to_have_count(10)
    shop.http.patch("/v1/items", json=[{"item_id": ODD, "attributes": {"price": 4}}])
    page.get_by_label("Attributes").fill("{oops")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("is not JSON")
    page.get_by_label("Attributes").fill('{"price": 3, "brand": "acme"}')
    press(page, "Save")
    expect(page.get_by_role("status")).to_have_text("Saved.")
    press(page, "Mark unavailable")
    expect(page.locator(".badge")).to_have_text("Unavailable")
    page.reload()
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    (item,) = shop.http.get("/v1/items?q=bold").json()["items"]
    assert (item["attributes"], item["available"]) == ({"price": 4, "brand": "acme"}, False)


def test_a_users_timeline_gives_reasons_and_records_nothing_until_they_are_erased(page, shop):
    shop.feedback(ODD, "jazz-0")
    shop.recommend(ODD, 3)
    before = shop.profile(ODD)
    visit(page, "Users")
    page.get_by_role("searchbox").fill(ODD)
    press(page, "Find")
    expect(page.locator(".reason")).to_have_text(["Because you liked Jazz 0"] * 3)
    assert_fits_a_phone(page)
    assert_accessible(page)
    press(page, "Preview their list", "link")
    previewed = shop.recommend(ODD, placement="home", preview=True)["items"]
    expect(section(page, "After").get_by_role("link")).to_contain_text(
        [one["title"] for one in previewed]
    )
    page.go_back()
    assert shop.profile(ODD) | {"request_id": None} == before | {"request_id": None}
    press(page, "Erase")
    page.get_by_role("dialog").get_by_role("button", name="Erase").press("Enter")
    expect(section(page, "Timeline")).to_contain_text("Nothing is known")


def test_a_placements_rules_are_compared_before_they_are_saved(page, shop):
    visit(page, "Placements")
    press(page, "home", "link")
    page.get_by_label("Filter").fill('{"year": {"before": 3}}')
    press(page, "Compare")
    expect(page.get_by_role("alert")).to_contain_text("filter.year.before")
    page.get_by_label("Filter").fill('{"categories": "folk", "year": {"lt": 1983}}')
    press(page, "Compare")
    expect(section(page, "After").get_by_role("listitem")).to_have_text([re.compile("^Folk")] * 3)
    expect(section(page, "Before").get_by_role("listitem")).to_have_count(10)
    assert "old folk" not in shop.http.get("/v1/placements").json()
    page.get_by_label("Save as").fill("old folk")
    press(page, "Save")
    expect(page.get_by_role("heading", level=1)).to_have_text("old folk")
    assert len(shop.item_ids("ada", placement="old folk")) == 3


def test_an_experiment_is_started_won_and_stopped(page, shop):
    visit(page, "Experiments")
    press(page, "New experiment →", "link")
    page.get_by_label("Name", exact=True).fill("trial")
    page.get_by_label("Policy").last.fill("trending")
    press(page, "Start")
    expect(page.locator(".verdict")).to_have_text("No arm is clearly best yet, after 0 users.")
    assert "stop it first" in shop.run(
        "experiments",
        "start",
        "x",
        "--placement=home",
        "--goal=click",
        "--arm=a",
        "--arm=b",
        succeeds=False,
    )
    answers = [shop.recommend(f"shopper-{n}", 1, placement="home") for n in range(160)]
    assert {(answer["arm"], answer["policy"]) for answer in answers} == {
        ("a", "default"),
        ("b", "trending"),
    }
    buyers = [answer["user_id"] for answer in answers if answer["arm"] == "b"]
    shop.http.post(
        "/v1/feedback",
        json=[
            {"user_id": user, "item_id": "jazz-0", "type": "purchase", "value": 5}
            for user in buyers
        ],
    )
    eventually(
        lambda: shop.http.get("/v1/experiments/trial").json()["arms"]["b"]["goal_per_user"] == 5
    )
    press(page, "Stop")
    page.get_by_role("dialog").get_by_role("button", name="Stop").press("Enter")
    expect(page.get_by_role("status")).to_contain_text("Stopped")
    expect(page.locator(".verdict")).to_have_text(
        "“b” wins: its revenue per user is 5, against 0 for “a”."
    )
    assert shop.recommend("shopper-0", placement="home")["arm"] is None
    result = json.loads(shop.run("experiments", "show", "trial", "--json"))
    assert (result["winner"], result["arms"]["b"]["users"]) == ("b", len(buyers))
    shop.run(
        "experiments",
        "start",
        "x",
        "--placement=home",
        "--goal=click",
        "--arm=a",
        '--arm=b={"repeats": false}',
    )
    eventually(lambda: shop.recommend("shopper-0", placement="home")["arm"])
    assert "x, on home, stopped" in shop.run("experiments", "stop", "x")


def test_a_model_is_rolled_back_and_the_rollback_lifted(page, shop):
    shop.run("retrain")
    visit(page, "Models")
    press(page, "Serve model 1")
    page.get_by_role("dialog").get_by_role("button", name="Serve model 1").press("Enter")
    expect(page.get_by_role("row", name="Model 1").last).to_contain_text("Served, by a rollback")
    eventually(lambda: shop.recommend("ada", preview=True)["model_version"] == 1)
    assert "A rollback holds model 1" in shop.http.get("/v1/problems").json()["attention"][0]
    press(page, "Lift the rollback")
    expect(page.get_by_role("status")).to_have_text("Model 2 is served.")


def test_problems_show_a_rejected_event_and_an_outage_is_said_plainly(page, shop):
    with connect(shop.settings) as session:
        record = {"v": 1, "kind": "feedback", "user_id": "ada", "item_id": "a", "type": MARKUP}
        session.send(
            shop.topics.events, shop.topics.home(b"ada"), b"ada", json.dumps(record).encode()
        )
        session.confirm()
    eventually(lambda: shop.http.get("/v1/problems").json()["dead_letters"])
    page.context.set_offline(True)
    press(page, "Problems", "link")
    expect(page.get_by_role("status")).to_have_text("Glowplug is not answering. Trying again…")
    page.context.set_offline(False)
    expect(section(page, "Rejected records").locator("summary")).to_contain_text(MARKUP)
    expect(section(page, "Needs a person")).to_contain_text("Records were refused")
