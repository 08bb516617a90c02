"""The page at `/`, in a real Chromium, in front of the real services."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from pydantic import SecretStr

from glowplug_cli.local.ports import free_port
from glowplug_cli.local.service import LocalService
from tests.support.deployment import eventually
from tests.support.proxy import Nginx
from tests.support.tastes import genre_of

KEY = "open-sesame"
MARKUP = '<img src="x" onerror="document.title = 1"> &amp; <b>bold</b>'

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def url(running, tmp_path_factory):
    """A further request service, which wants an API key, behind a proxy that adds a prefix."""
    settings = running.settings.model_copy(update={"port": free_port(), "api_key": SecretStr(KEY)})
    service = LocalService("request", settings, tmp_path_factory.mktemp("page") / "request.log")
    service.start()
    proxy = Nginx(tmp_path_factory.mktemp("proxy"), service.url)
    proxy.start()
    yield proxy.url
    proxy.stop()
    service.stop()


@pytest.fixture
def hostile_catalogue(running, taste_split):
    def stock(title_end, category):
        items = [
            {
                "item_id": item.item_id,
                "title": item.title + title_end,
                "categories": [category.format(*item.categories)],
                "year": item.year,
            }
            for item in taste_split.training.items
        ]
        running.http.post("/v1/items", json=items).raise_for_status()
        last = items[-1]
        only = {"candidates": [last["item_id"]], "preview": True}
        eventually(lambda: running.recommend("look", **only)["items"][0]["title"] == last["title"])

    stock(f" {MARKUP}", "<i>{}</i>")
    yield
    stock("", "{}")


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "install Chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def locked_page(browser, url):
    """Whatever a test does, the page must call no other origin and break no rule of its own."""
    page, faults, urls = browser.new_page(), [], []
    page.on("pageerror", faults.append)
    page.on("console", lambda said: "Failed to load" in said.text or faults.append(said.text))
    page.on("request", lambda request: urls.append(request.url))
    page.goto(url)
    expect(page.get_by_role("status")).to_have_text("This Glowplug needs its API key.")
    yield page
    page.close()
    assert faults == []
    assert all(called.startswith(url) for called in urls)


@pytest.fixture
def page(locked_page):
    enter_key(locked_page, KEY)
    expect(locked_page.locator("#list li")).to_have_count(8)
    return locked_page


def enter_key(page, key):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")


def listed(page):
    return [row.get_attribute("data-id") for row in page.locator("#list li").all()]


def react(page, button, rank=0):
    """Returns the id of the page's user."""
    with page.expect_request("**/v1/feedback") as sent:
        page.get_by_role("button", name=button, exact=True).nth(rank).click()
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")
    return sent.value.post_data_json["user_id"]


def test_a_wrong_key_is_refused_and_can_be_corrected(locked_page):
    enter_key(locked_page, "wrong")
    expect(locked_page.get_by_role("status")).to_have_text("That key was refused.")
    enter_key(locked_page, KEY)
    expect(locked_page.locator("#list li")).to_have_count(8)
    expect(locked_page.get_by_label("API key")).to_be_hidden()


def test_a_like_changes_the_list_and_its_reasons(page):
    assert not any("Because" in reason for reason in page.locator(".reason").all_inner_texts())
    liked, title = listed(page)[7], page.locator(".title").last.inner_text()
    react(page, "Like", rank=7)
    assert liked not in listed(page)
    assert genre_of(listed(page)[0]) == genre_of(liked)
    expect(page.locator(".reason").first).to_have_text(f"Because you liked {title}")
    expect(page.get_by_role("button", name="Like", exact=True).last).to_be_focused()


def test_without_a_key_the_list_shows_at_once(browser, running):
    with browser.new_page() as page:
        page.goto(running.stack.url)
        expect(page.locator("#list li")).to_have_count(8)


def test_only_reactions_are_recorded(page, running):
    reactions = []
    for button in ("Skip", "Dislike", "Like"):
        reactions.insert(0, (listed(page)[0], button.lower()))
        user_id = react(page, button)
    profile = running.profile(user_id)
    assert [(fact["item_id"], fact["reaction"]) for fact in profile["facts"]] == reactions
    expect(page.locator("#history b")).to_have_text(["Liked", "Disliked", "Skipped"])


def test_titles_and_categories_stay_text(hostile_catalogue, page):
    genre = genre_of(listed(page)[0])
    react(page, "Like")
    for place in (".title", ".reason", "#history li"):
        expect(page.locator(place).first).to_contain_text(MARKUP)
    expect(page.locator("#categories bdi")).to_have_text(f"<i>{genre}</i>")
    expect(page.locator("main img, main i")).to_have_count(0)


def test_starting_over_erases_the_user(page, running):
    user_id = react(page, "Like")
    page.get_by_role("button", name="Start over").click()
    expect(page.locator("#history li")).to_have_count(0)
    assert running.profile(user_id)["fact_count"] == 0
    assert react(page, "Like") != user_id


def test_leaving_erases_the_user(page, running):
    user_id = react(page, "Like")
    page.reload()
    eventually(lambda: running.profile(user_id)["fact_count"] == 0)


def test_the_apis_docs_make_calls_through_the_proxy_and_need_no_other_site(browser, url):
    with browser.new_page() as page:
        urls = []
        page.on("request", lambda request: urls.append(request.url))
        page.goto(f"{url}/docs")
        page.get_by_role("button", name="Authorize", exact=True).click()
        page.locator(".auth-container input").fill(KEY)
        page.get_by_role("button", name="Apply credentials").click()
        page.get_by_role("button", name="Close", exact=True).last.click()
        page.locator(".opblock-get .opblock-summary-control", has_text="/v1/users/").click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_placeholder("user_id").fill("nobody")
        with page.expect_response(f"{url}/v1/users/nobody") as answer:
            page.get_by_role("button", name="Execute").click()
        assert answer.value.json()["fact_count"] == 0
    assert all(called.startswith((url, "data:")) for called in urls)
