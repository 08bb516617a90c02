"""`glowplug up` as a person runs it, and the download that it starts with."""

import functools
import hashlib
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import httpx
import psutil
import pytest
from typer.testing import CliRunner

from glowplug.config.settings import Settings
from glowplug.contracts.errors import GlowplugError
from glowplug_cli.local.jars import Jar, fetch_missing
from glowplug_cli.local.ports import LOOPBACK, free_port
from glowplug_cli.local.stack import Stack
from glowplug_cli.main import app
from tests.support.brokers import unique_prefix
from tests.support.deployment import eventually


def refusal(*arguments, **variables):
    """The one line with which a command fails."""
    result = CliRunner().invoke(
        app, list(map(str, arguments)), env=variables, catch_exceptions=False
    )
    assert result.exit_code == 1
    (line,) = result.stderr.splitlines()
    return line


class Up:
    def __init__(self, data_dir):
        self.data_dir = data_dir
        self.process = None

    @property
    def is_running(self):
        return self.process is not None and self.process.poll() is None

    def start(self):
        self.launch()
        assert self.process.stdout.readline().startswith("Glowplug is up")

    def launch(self):
        """On new ports each time, which the data must not depend on."""
        self.port, self.kafka_port = free_port(run_of=4), free_port()
        self.url = f"http://{LOOPBACK}:{self.port}"
        options = [
            "--data-dir",
            self.data_dir,
            "--port",
            self.port,
            "--kafka-port",
            self.kafka_port,
        ]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "glowplug_cli", "up", *map(str, options)],
            env=os.environ | {"GLOWPLUG_PARTITIONS": "2", "GLOWPLUG_SESSION_TIMEOUT_SECONDS": "3"},
            stdout=subprocess.PIPE,
            text=True,
        )

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def child(self, word):
        children = psutil.Process(self.process.pid).children()
        return next(child for child in children if word in child.cmdline())

    def end(self, signal_number):
        """The exit code, once every process that `up` started is gone too."""
        started = self.descendants()
        assert len(started) >= 5
        self.process.send_signal(signal_number)
        self.process.communicate()
        eventually(lambda: not any(map(is_alive, started)), seconds=10)
        return self.process.returncode

    def like(self, user):
        feedback = {"user_id": user, "item_id": "tea", "type": "like"}
        return httpx.post(f"{self.url}/v1/feedback", json=feedback, timeout=30).status_code

    def feedback_count(self, user):
        profile = eventually(lambda: self._profile(user))
        return profile["feedback_count"]

    def _profile(self, user):
        answer = httpx.get(f"{self.url}/v1/users/{user}", timeout=30)
        return answer.is_success and answer.json()


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture(scope="module")
def shared_up(tmp_path_factory):
    shared = Up(tmp_path_factory.mktemp("up") / "données, 100%")
    yield shared
    if shared.is_running:
        shared.end(signal.SIGKILL)


@pytest.fixture
def up(shared_up):
    if not shared_up.is_running:
        shared_up.start()
    return shared_up


def test_the_services_are_ready_on_consecutive_ports(up):
    for port in range(up.port, up.port + 4):
        assert httpx.get(f"http://{LOOPBACK}:{port}/readyz").status_code == 200


def test_everything_listens_on_loopback_only(up):
    listening = [
        connection.laddr
        for process in up.descendants()
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    ]
    assert {address.port for address in listening} >= {up.port, up.kafka_port}
    assert {address.ip for address in listening} == {LOOPBACK}


def test_a_second_up_on_the_same_data_is_refused(up):
    assert "another Glowplug is running" in refusal("up", "--data-dir", up.data_dir)


@pytest.mark.slow
def test_a_dead_worker_and_a_dead_broker_come_back_with_what_was_acknowledged(up):
    assert up.like("ada") == 202
    for word in ("bandit-worker", "kafka.Kafka"):
        up.child(word).kill()

    assert up.feedback_count("ada") == 1


@pytest.mark.slow
def test_kill_9_of_up_leaves_no_process_and_loses_nothing(up):
    assert up.like("grace") == 202
    up.end(signal.SIGKILL)

    up.start()
    assert up.feedback_count("grace") == 1


def test_a_stop_signal_ends_everything_in_order(up):
    assert up.end(signal.SIGTERM) == 0
    assert (up.data_dir / "kafka" / "data" / ".kafka_cleanshutdown").exists()


@pytest.mark.slow
def test_a_stop_signal_during_the_start_ends_everything_in_order_too(tmp_path):
    up = Up(tmp_path)
    up.launch()
    eventually((tmp_path / "logs" / "evaluator.log").exists, seconds=120)
    assert up.end(signal.SIGTERM) == 130
    assert (tmp_path / "kafka" / "data" / ".kafka_cleanshutdown").exists()


@pytest.mark.parametrize("option", ["--port", "--kafka-port"])
def test_a_taken_port_is_named(tmp_path, option):
    ports = {"--port": free_port(run_of=4), "--kafka-port": free_port()}
    with socket.create_server((LOOPBACK, ports[option])):
        line = refusal("up", "--data-dir", tmp_path, *(f"{k}={v}" for k, v in ports.items()))
    assert f"port {ports[option]}" in line


def test_an_unreachable_broker_is_named(tmp_path):
    nobody = f"{LOOPBACK}:{free_port()}"
    options = ["--data-dir", tmp_path, "--port", free_port(run_of=4)]
    assert nobody in refusal("up", *options, GLOWPLUG_KAFKA=nobody)


def test_a_service_that_cannot_start_says_why(tmp_path, kafka, monkeypatch):
    settings = Settings(
        kafka=kafka, topic_prefix=unique_prefix(), partitions=1, api_key_file=tmp_path / "lost-key"
    )
    # The service gets the stack's settings and no others, or it would start with this key.
    monkeypatch.setenv("GLOWPLUG_API_KEY", "ambient")
    stack = Stack(tmp_path, settings, services=["request"])

    with pytest.raises(GlowplugError, match=r"request did not start: .*lost-key"), stack:
        pass


def test_a_bad_setting_is_named_without_its_value():
    line = refusal("run", "request", GLOWPLUG_KAFKA_SASL_MECHANISM="hunter2")
    assert "GLOWPLUG_KAFKA_SASL_MECHANISM" in line
    assert "hunter2" not in line


JAR = Jar(hashlib.sha256(b"classes").hexdigest(), "org/a/1/a-1.jar")


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """A Maven mirror on loopback: its jar, and the paths that it has been asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    jar = tmp_path / "maven" / JAR.repository_path
    jar.parent.mkdir(parents=True)
    jar.write_bytes(b"classes")
    with ThreadingHTTPServer(
        (LOOPBACK, 0), functools.partial(Handler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        mirror = f"http://{LOOPBACK}:{server.server_port}/maven"
        monkeypatch.setenv("GLOWPLUG_MAVEN_REPOSITORY", mirror)
        yield jar, asked
        server.shutdown()


def test_concurrent_fetches_mend_an_interrupted_one_with_a_single_download(repository, tmp_path):
    _, asked = repository
    (tmp_path / JAR.name).write_bytes(b"cla")

    with ThreadPoolExecutor() as pool:
        list(pool.map(fetch_missing, [[JAR]] * 4, [tmp_path] * 4))

    assert (tmp_path / JAR.name).read_bytes() == b"classes"
    assert asked.count("/maven/org/a/1/a-1.jar") == 1


def test_an_altered_or_missing_jar_is_refused(repository, tmp_path):
    served, _ = repository
    served.write_bytes(b"other classes")
    with pytest.raises(GlowplugError, match="SHA-256"):
        fetch_missing([JAR], tmp_path)

    served.unlink()
    with pytest.raises(GlowplugError, match="did not give it"):
        fetch_missing([JAR], tmp_path)
    assert not (tmp_path / JAR.name).exists()
