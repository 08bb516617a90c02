"""A deployment that an earlier release wrote goes on under this one, with nothing lost."""

import json
import signal
import tarfile
from pathlib import Path

import psutil
import pytest

from glowplug import Store
from glowplug.config.settings import Settings
from glowplug.storage import archive_v1
from glowplug.storage.archive import Archive
from glowplug_cli.local.broker import LocalBroker
from tests.support.deployment import deployed, eventually, metric

SAMPLES = sorted(Path(__file__).parents[1].glob("samples/v*/deployment.tar.xz"))
# The sample's records grow older than their retention.
NO_EXPIRY = {"log.initial.task.delay.ms": 3_600_000}


@pytest.fixture(scope="module", params=SAMPLES, ids=lambda path: path.parent.name)
def folder(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("upgraded")
    with tarfile.open(request.param) as packed:
        packed.extractall(folder)
    return folder


@pytest.fixture(scope="module")
def upgraded(folder):
    with LocalBroker(folder / "kafka", properties=NO_EXPIRY) as broker:
        settings = Settings(kafka=broker.address, deadline_seconds=30, retrain_seconds=3600)
        with deployed(folder, settings, services=["request", "bandit-worker", "evaluator"]) as one:
            yield one


def test_users_open_whole(upgraded, folder):
    def known(profile):
        names = ("item_id", "value", "reward", "time", "source", "policy")
        facts = {tuple(fact[name] for name in names) for fact in profile["facts"]}
        return facts, [
            profile[name] for name in ("turns", "feedback_count", "favourite_categories")
        ]

    for user_id, before in json.loads((folder / "profiles.json").read_text()).items():
        assert known(upgraded.profile(user_id)) == known(before)


def test_events_in_flight_arrive_and_old_retries_are_known(upgraded):
    assert [fact["item_id"] for fact in upgraded.profile("cy")["facts"]] == ["folk-1"]
    upgraded.feedback("ada", "soul-1", "click", event_id="e1")
    assert upgraded.profile("ada")["feedback_count"] == 2
    eventually(lambda: metric(upgraded.services["evaluator"], "glowplug_feedback") == 4)


def test_the_catalogue_and_the_model_are_served(upgraded):
    answer = upgraded.recommend("new", 100, policy="thompson", preview=True)
    titles = {item["item_id"]: item["title"] for item in answer["items"]}
    assert (answer["model_version"], answer["policy"], len(titles)) == (2, "thompson", 40)
    assert (titles["extra"], titles.get("soul-9")) == ("Extra", None)


@pytest.mark.slow
def test_the_archive_survives_kill_9_in_the_middle_of_its_migration(upgraded):
    store = Store(upgraded.settings.store)
    before = set(Archive(store).facts().rows())
    refresh = upgraded.stack.add("model-refresh")
    while not store.names("log/events"):
        pass
    for process in (*psutil.Process(refresh.pid).children(), refresh):
        process.send_signal(signal.SIGKILL)
    assert archive_v1.is_present(store)

    assert "model 3 was trained" in upgraded.run("retrain")
    assert not archive_v1.is_present(store)
    after = Archive(store).facts()
    kept = {(*row[:4], round(row[4], 3), row[5]) for row in after.rows()}
    assert {(*row[:4], round(row[4], 3), row[5]) for row in before} <= kept
    assert {"bob", "cy"} <= set(after["user_id"]) - {row[0] for row in before}
    assert "user-3" not in after["user_id"]
