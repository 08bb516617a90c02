"""What callers get while the worker or Kafka is away, and how the API holds up to anything."""

import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from glowplug.config.settings import Settings
from glowplug.contracts import wire
from glowplug.contracts.errors import GlowplugError
from glowplug.contracts.outcomes import Ignored, Outcome, Shown
from glowplug.streaming.log_reading import read_all
from glowplug_request.gate import api_key
from tests.support.deployment import Deployment, deployed, eventually, new_user

KEY = "not-a-real-key"
ITEMS = [{"item_id": n, "categories": ["even" if n % 2 == 0 else "odd"]} for n in range(10)]


@pytest.fixture(scope="module")
def hasty(tmp_path_factory):
    """A request service and a worker with short deadlines, on a broker of their own."""
    settings = Settings(
        partitions=1,
        deadline_seconds=1,
        publish_timeout_seconds=2,
        silence_seconds=5,
        session_timeout_seconds=10,
        max_in_flight=4,
        api_key=KEY,
    )
    services = ["request", "bandit-worker"]
    with deployed(tmp_path_factory.mktemp("hasty"), settings, services=services) as deployment:
        deployment.http.headers["Authorization"] = f"Bearer {KEY}"
        deployment.http.post("/v1/items", json=ITEMS).raise_for_status()
        deployment.http.delete("/v1/items/0").raise_for_status()
        eventually(lambda: len(personal_answer(deployment, new_user())["items"]) == 9)
        yield deployment


def personal_answer(deployment: Deployment, user_id):
    answer = deployment.recommend(user_id, preview=True)
    assert not answer["fallback"]
    return answer


@pytest.fixture
def freeze(hasty):
    frozen = []

    def freeze(process):
        frozen.append(process)
        process.send_signal(signal.SIGSTOP)

    yield freeze
    for process in frozen:
        process.send_signal(signal.SIGCONT)
    eventually(lambda: personal_answer(hasty, new_user()))


def test_a_late_worker_means_a_filtered_fallback_that_teaches_nothing(hasty, freeze):
    user_id, worker = new_user(), hasty.services["bandit-worker"]
    freeze(worker)
    answer = hasty.recommend(user_id, categories=["even"], exclude=[2])
    worker.send_signal(signal.SIGCONT)
    assert answer["fallback"]
    assert sorted(item["item_id"] for item in answer["items"]) == ["4", "6", "8"]
    assert hasty.profile(user_id)["fact_count"] == 0


def test_without_kafka_lists_fall_back_and_feedback_gets_a_503(hasty, freeze):
    freeze(hasty.stack.broker)
    assert len(hasty.recommend(new_user(), 3)["items"]) == 3
    like = {"user_id": "ada", "item_id": 1, "type": "like"}
    assert hasty.http.post("/v1/feedback", json=like).status_code == 503
    assert hasty.http.delete("/v1/users/ada").status_code == 503


def test_a_worker_stops_when_told_to_although_kafka_has_stalled_under_a_write(
    hasty, freeze, caplog
):
    worker = hasty.services["bandit-worker"]
    personal_answer(hasty, new_user())  # The next tick records that this answer was sent.
    freeze(hasty.stack.broker)
    time.sleep(1)
    worker.send_signal(signal.SIGTERM)
    eventually(lambda: "bandit-worker ended" in caplog.text)


def test_calls_past_the_limit_in_flight_get_a_429(hasty, freeze):
    freeze(hasty.services["bandit-worker"])
    with ThreadPoolExecutor(12) as pool:
        answers = pool.map(lambda _: hasty.http.get("/v1/users/ada").status_code, range(12))
    assert set(answers) == {429, 503}


def test_silence_reaches_the_log_without_another_request(hasty):
    user_id = new_user()
    eventually(lambda: not hasty.recommend(user_id, 2)["fallback"])
    read = wire.RecordReader(Outcome)

    def last_two():
        records = read_all(hasty.settings, hasty.topics.outcomes)
        return [read(record.value) for record in records if record.key == user_id.encode()][-2:]

    eventually(lambda: [type(outcome) for outcome in last_two()] == [Shown, Ignored])


def test_only_health_and_metrics_are_open_without_the_key(hasty):
    url = hasty.stack.url
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"X-API-Key": ""}):
        assert httpx.get(f"{url}/v1/users/ada", headers=headers).status_code == 401
    assert httpx.get(f"{url}/v1/users/ada", headers={"X-API-Key": KEY}).status_code == 200
    assert all(httpx.get(f"{url}/{path}").is_success for path in ("healthz", "readyz", "metrics"))
    assert not any(KEY in log.read_text() for log in hasty.stack.log_dir.iterdir())


def test_listening_beyond_loopback_needs_a_key():
    assert api_key(Settings(host="::1")) is None
    with pytest.raises(GlowplugError, match="GLOWPLUG_API_KEY"):
        api_key(Settings(host="0.0.0.0"))


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(hasty, tmp_path):
    command = [
        Path(sys.executable).with_name("schemathesis"),
        *("run", f"{hasty.stack.url}/openapi.json", "--header", f"X-API-Key: {KEY}"),
        *("--checks", "not_a_server_error,response_schema_conformance,status_code_conformance"),
        *("--phases", "coverage,fuzzing", "--max-examples", "15", "--seed", "1"),
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
