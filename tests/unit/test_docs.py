"""The reference pages say what the code does."""

import json
import re
from pathlib import Path

import pytest

from docs.schemas import generate
from glowplug.config.settings import Settings

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("topic", generate.RECORD_TYPES)
def test_the_published_schemas_are_current(topic):
    published = json.loads((generate.FOLDER / f"{topic}.json").read_text())
    assert published == json.loads(json.dumps(generate.schema_of(topic))), "run generate.py"


def test_every_setting_is_documented():
    documented = re.findall(r"`GLOWPLUG_(\w+)`", (ROOT / "docs/configuration.md").read_text())
    assert {name.upper() for name in Settings.model_fields} <= set(documented)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
