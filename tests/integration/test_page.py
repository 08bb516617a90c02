"""The page at `/`, in a real Chromium, in front of the real services."""

import signal
import subprocess

import pytest
from playwright.sync_api import expect
from pydantic import SecretStr

from glowplug_cli.local.ports import free_port
from glowplug_cli.local.service import LocalService
from tests.support.browser import MARKUP, assert_accessible, assert_fits_a_phone, watched_page
from tests.support.deployment import deployed, eventually, patient_settings
from tests.support.proxy import Nginx
from tests.support.tastes import genre_of, taste_dataset, write_files

KEY = "open-sesame"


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


@pytest.fixture
def locked_page(browser, url):
    with watched_page(browser, url) as page:
        page.goto(url)
        expect(page.get_by_role("status")).to_have_text("This Glowplug needs its API key.")
        yield page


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
    expect(locked_page.get_by_role("status")).to_have_text("That key is wrong.")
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


def test_a_reload_keeps_the_visitor(page):
    user_id = react(page, "Like")
    page.reload()
    expect(page.locator("#history li")).to_have_count(1)
    assert react(page, "Like") == user_id


def test_a_double_click_is_one_like_and_a_click_during_a_call_counts(page):
    likes = page.get_by_role("button", name="Like", exact=True)
    likes.first.dblclick(delay=150)
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")
    expect(page.locator("#history li")).to_have_count(1)
    likes.evaluate_all("buttons => buttons.slice(0, 3).forEach((button) => button.click())")
    expect(page.locator("#history li")).to_have_count(4)


def test_a_like_waits_out_an_outage_with_a_message_in_view(page):
    assert_fits_a_phone(page)
    page.context.set_offline(True)
    page.get_by_role("button", name="Like", exact=True).last.click()
    expect(page.get_by_role("status")).to_have_text("Glowplug is not answering. Trying again…")
    expect(page.get_by_role("status")).to_be_in_viewport()
    page.context.set_offline(False)
    expect(page.locator("#history b")).to_have_text(["Liked"])
    expect(page.get_by_role("status", include_hidden=True)).to_be_empty()
    assert_accessible(page)


@pytest.mark.slow
def test_an_empty_catalogue_gives_a_command_that_runs_and_a_fallback_no_stale_panel(
    browser, kafka, tmp_path
):
    settings = patient_settings(kafka, deadline_seconds=2)
    with (
        deployed(tmp_path, settings, services=["request", "bandit-worker"]) as empty,
        watched_page(browser, empty.stack.url) as page,
    ):
        page.goto(empty.stack.url)
        subprocess.run(["sh", "-c", page.locator("#notice code").inner_text()], check=True)
        react(page, "Like")
        empty.services["bandit-worker"].send_signal(signal.SIGSTOP)
        try:
            page.reload()
            expect(page.locator("aside")).to_contain_text("Not known while the worker is away.")
        finally:
            empty.services["bandit-worker"].send_signal(signal.SIGCONT)
        expect(page.locator("#history b")).to_have_text(["Liked"])


def test_the_report_fits_a_phone_and_names_the_winner(browser, running, tmp_path):
    files = write_files(taste_dataset(users=100), tmp_path)
    running.run("evaluate", *files, "--turns", 20, "--report", tmp_path / "report.html")
    with browser.new_page() as page:
        page.set_content((tmp_path / "report.html").read_text())
        assert_fits_a_phone(page)
        expect(page.locator(".winner")).to_contain_text("default wins: ")
        chart = page.locator("svg:visible").first.bounding_box()
        assert 300 < chart["width"] < 375 - chart["x"]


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
        with page.expect_response(f"{url}/v1/users/nobody*") as answer:
            page.get_by_role("button", name="Execute").click()
        assert answer.value.json()["fact_count"] == 0
    assert all(called.startswith((url, "data:")) for called in urls)
