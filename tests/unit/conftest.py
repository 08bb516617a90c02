import pytest
from hypothesis import settings

from glowplug import Recommender
from glowplug.config.rules import Rules
from glowplug.datasets.facts import imported_facts
from glowplug.training.fitting import train
from tests.support.clock import Clock
from tests.support.tastes import taste_dataset

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def tastes():
    return taste_dataset()


@pytest.fixture(scope="session")
def taste_model(tastes):
    facts = imported_facts(tastes)
    return train(facts, tastes.items, policies=["default", "popular"])


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def recommender_with(tastes, taste_model, clock):
    """Makes a recommender on the taste model, under these rules."""

    def make(items=tastes.items, **rules):
        return Recommender(taste_model, items, Rules(**rules), clock)

    return make


@pytest.fixture
def recommender(recommender_with):
    return recommender_with()
