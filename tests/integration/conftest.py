import shutil

import pytest
from playwright.sync_api import sync_playwright

from glowplug.evaluation.split import split
from glowplug.policies import POLICIES
from glowplug_cli.client.importing import import_dataset
from glowplug_cli.client.session import connect
from glowplug_cli.terminal import progress_bars
from tests.support.deployment import deployed, patient_settings
from tests.support.tastes import taste_dataset


@pytest.fixture(scope="session")
def taste_split():
    return split(taste_dataset(users=100))


@pytest.fixture(scope="session")
def running(kafka, taste_split, tmp_path_factory):
    """All four services with the warm taste users imported. Tests share it, as other users."""
    folder = tmp_path_factory.mktemp("running")
    settings = patient_settings(kafka, retrain_seconds=3600, event_types="watched=view")
    with deployed(folder, settings) as deployment:
        with connect(deployment.settings) as session:  # For every policy, so that none retrains it.
            import_dataset(session, taste_split.training, progress_bars(), list(POLICIES))
        yield deployment


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "install Chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
