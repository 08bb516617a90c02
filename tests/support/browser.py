"""What every page in a real browser must keep to."""

from contextlib import contextmanager
from importlib.resources import files

from playwright.sync_api import expect

PHONE = {"width": 375, "height": 700}
MARKUP = '<img src="x" onerror="document.title = 1"> &amp; <b>bold</b>'

_AXE = (files("axe_playwright_python") / "axe.min.js").read_text()
_WCAG = "axe.run({runOnly: ['wcag2a', 'wcag2aa', 'wcag21a', 'wcag21aa', 'wcag22aa']})"
_SMALL_TARGETS = """[...document.querySelectorAll("a, button, input, select, textarea, summary")]
  .filter((one) => one.checkVisibility())
  .filter((one) => Math.min(one.offsetWidth, one.offsetHeight) < 44)
  .map((one) => one.outerHTML)"""

expect.set_options(timeout=30_000)


@contextmanager
def watched_page(browser, url):
    """Whatever a test does, the page must call no other origin and break no rule of its own."""
    faults, urls = [], []
    with browser.new_page(reduced_motion="reduce") as page:
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Failed to load" in said.text or faults.append(said.text))
        page.on("request", lambda request: urls.append(request.url))
        yield page
    assert faults == []
    assert all(called.startswith(url) for called in urls)


def assert_fits_a_phone(page):
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert page.evaluate(_SMALL_TARGETS) == []


def assert_accessible(page):
    page.evaluate(_AXE)
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        violations = page.evaluate(_WCAG)["violations"]
        assert [(one["id"], one["nodes"][0]["html"]) for one in violations] == []
