import os

import pytest

from tests.support.brokers import any_broker

# These say where things are on this machine. Any other setting would change what is tested.
_KEPT_VARIABLES = {
    "GLOWPLUG_CACHE_DIR",
    "GLOWPLUG_MAVEN_REPOSITORY",
    "GLOWPLUG_MOVIELENS_URL",
    "GLOWPLUG_TEST_KAFKA",
}


def pytest_configure():
    for name in list(os.environ):
        if name.upper().startswith("GLOWPLUG_") and name not in _KEPT_VARIABLES:
            del os.environ[name]


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """The bootstrap address of a real broker. Tests share it, each under its own topic prefix."""
    with any_broker(tmp_path_factory.mktemp("kafka")) as address:
        yield address
