"""Live signals and the `next` protocol, on real Kafka with two workers. Order matters."""

import json
import signal
from itertools import islice

import pytest

from glowplug.evaluation.moments import split_by_time
from glowplug.streaming.control import read_registry
from glowplug.streaming.log_reading import read_all
from glowplug.training.offline import evaluate_next
from tests.support.deployment import deployed, eventually, new_user, patient_settings
from tests.support.traffic import traffic, write_traffic

SERVICES = ["request", "bandit-worker", "bandit-worker", "model-refresh"]


@pytest.fixture(scope="module")
def site(kafka, tmp_path_factory):
    settings = patient_settings(
        kafka, retrain_seconds=3600, session_timeout_seconds=3, explore_share=0
    )
    with deployed(tmp_path_factory.mktemp("site"), settings, services=SERVICES) as deployment:
        yield deployment


def users_of(site, partition):
    return (user for user in iter(new_user, None) if site.topics.home(user.encode()) == partition)


def leaders(site):
    """The top of `trending`, as the owner of each partition has it."""
    users = [next(users_of(site, partition)) for partition in (0, 1)]
    return [site.item_ids(user, 1, policy="trending", placement="home")[0] for user in users]


def test_a_replay_scores_about_what_evaluate_does_and_only_on_an_empty_deployment(site, tmp_path):
    data = traffic(visits=400)
    file = write_traffic(data, tmp_path / "views.csv")
    live = json.loads(site.run("replay", file, "--speed", 500, "--json").splitlines()[0])
    offline, _ = evaluate_next(split_by_time(data), ["followers", "default"], 10, 0)
    assert live["moments"] == offline.count()
    assert (
        live["policies"]["default"]["hit_rate"]
        > offline.mean("default", "hit_rate").mean - 0.2
        > 0.4
    )
    assert "use an empty one" in site.run("replay", file, succeeds=False)


def test_a_trend_on_one_partition_reaches_every_worker_and_names_no_user(site):
    site.http.put("/v1/items/breaking", json={})
    eventually(lambda: site.item_ids(new_user(), candidates=["breaking"], preview=True))
    assert "breaking" not in leaders(site)
    fans = list(islice(users_of(site, 0), 200))
    site.http.post(
        "/v1/feedback",
        json=[{"user_id": fan, "item_id": "breaking", "type": "view"} for fan in fans],
    )
    eventually(lambda: leaders(site) == ["breaking"] * 2)
    published = b"".join(record.value for record in read_all(site.settings, site.topics.signals))
    assert b"breaking" in published
    assert b"user-" not in published


@pytest.mark.parametrize("retrains", [False, True])
def test_a_restart_keeps_the_snapshot_and_the_sums_since(site, retrains):
    if retrains:
        before = read_registry(site.settings, site.topics).signals
        site.run("retrain", "--force")
        assert read_registry(site.settings, site.topics).signals.taken_at > before.taken_at
    for name in ("bandit-worker", "bandit-worker-2"):
        site.services[name].send_signal(signal.SIGKILL)
    assert leaders(site) == ["breaking"] * 2
    assert site.item_ids(new_user(), 1, policy="followers", context_items=["item-2"]) == ["item-9"]
