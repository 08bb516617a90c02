"""A real replay and live users, watched by a real Prometheus and by `glowplug status`."""

import json
import math
import re
import subprocess
from collections import defaultdict
from types import SimpleNamespace

import httpx
import pytest
import yaml
from scipy import stats
from typer.testing import CliRunner

from deploy.grafana import dashboard
from glowplug.config.settings import DEFAULT_PORTS
from glowplug_cli.local.ports import LOOPBACK, free_port
from glowplug_cli.local.process import ChildProcess
from glowplug_cli.main import app
from glowplug_evaluator.first_turns import CUTOFFS
from tests.support.brokers import COMPOSE_FILE
from tests.support.deployment import deployed, eventually, metric, patient_settings
from tests.support.tastes import GENRES, genre_of, taste_dataset, write_files

DEPLOY = COMPOSE_FILE.parent / "deploy"
PANELS = {
    panel["title"]: {target["legendFormat"]: target["expr"] for target in panel["targets"]}
    for panel in json.loads(dashboard.FILE.read_text())["panels"]
    if panel["type"] != "row"
}
REPLAYED = ("default", "popular", "thompson")
LIVE_USERS = 90


class Prometheus(ChildProcess):
    """With the deployed configuration, but sooner scrapes, and a list in place of Compose's DNS."""

    def __init__(self, folder, services):
        super().__init__("prometheus", folder / "prometheus.log")
        self.folder = folder
        self.address = f"{LOOPBACK}:{free_port()}"
        self.client = httpx.Client(base_url=f"http://{self.address}", trust_env=False)
        config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
        (job,) = config["scrape_configs"]
        job["static_configs"] = [
            {"targets": [f"{LOOPBACK}:{service.port}"], "labels": {"__meta_dns_name": service.name}}
            for lookup in job.pop("dns_sd_configs")
            for service in services
            if lookup["names"] == [service.name] and lookup["port"] == DEFAULT_PORTS[service.name]
        ]
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))

    def launch(self):
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        self._spawn(
            ["prometheus", *flags, f"--web.listen-address={self.address}"], folder=self.folder
        )

    def is_ready(self):
        try:
            return self.client.get("/-/ready").is_success
        except httpx.TransportError:
            return False

    def last_error(self):
        return self._log_lines()[-1]

    def query(self, expression, source="replay"):
        """Values by their labels' values, which are in the order of the labels' names."""
        for variable, value in {"source": source, "turns": "10", "__rate_interval": "5m"}.items():
            expression = expression.replace(f"${variable}", value)
        answer = self.client.post("/api/v1/query", data={"query": expression}).json()
        assert answer["status"] == "success", answer
        return {
            tuple(value for _, value in sorted(found["metric"].items())): float(found["value"][1])
            for found in answer["data"]["result"]
        }


def visit(live, user_id, genre):
    """Clicks on all of one genre in two lists of five. Returns the policy and the clicks."""
    clicks = 0
    for _ in range(2):
        answer = live.recommend(user_id, 5)
        liked = [item["item_id"] for item in answer["items"] if genre_of(item["item_id"]) == genre]
        feedback = [{"user_id": user_id, "item_id": item_id, "type": "click"} for item_id in liked]
        live.http.post("/v1/feedback", json=feedback).raise_for_status()
        clicks += len(liked)
    return answer["policy"], clicks


@pytest.fixture(scope="module")
def watched(kafka, tmp_path_factory):
    folder = tmp_path_factory.mktemp("watched")
    settings = patient_settings(kafka, policies="default,popular")
    with deployed(folder, settings, services=[*DEFAULT_PORTS, "evaluator"], restart=False) as live:
        prometheus = Prometheus(folder, live.services.values())
        try:
            prometheus.start()
            files = write_files(taste_dataset(users=100), folder)
            chosen = [word for policy in REPLAYED for word in ("--policy", policy)]
            replay = live.run("replay", *files, *chosen, "--slate", 5, "--json")

            # A rate needs two scrapes of a series, which exists only from the first call on.
            live.recommend("first", preview=True)
            eventually(lambda: prometheus.query("glowplug_http_responses_total"))
            rewards = defaultdict(list)
            for number in range(LIVE_USERS):
                policy, clicks = visit(live, f"live-{number}", GENRES[number % len(GENRES)])
                rewards[policy].append(clicks)
            live.feedback("organic", "jazz-1")

            feedback = sum(map(sum, rewards.values())) + 1
            counts = {("live",): feedback, ("replay",): 20 * 100 * len(REPLAYED)}
            eventually(lambda: prometheus.query("sum by (source) (glowplug_feedback)") == counts)
            results = json.JSONDecoder().raw_decode(replay)[0]["policies"]
            yield SimpleNamespace(
                live=live,
                prometheus=prometheus,
                results=results,
                rewards=rewards,
                feedback=feedback,
            )
        finally:
            prometheus.stop()


def test_the_committed_dashboard_is_the_generated_one():
    assert dashboard.FILE.read_text() == dashboard.as_json()


def test_grafana_is_given_the_dashboard_and_its_data_source():
    provisioning = DEPLOY / "grafana/provisioning"
    (source,) = yaml.safe_load((provisioning / "datasources/prometheus.yml").read_text())[
        "datasources"
    ]
    (provider,) = yaml.safe_load((provisioning / "dashboards/glowplug.yml").read_text())[
        "providers"
    ]
    mounts = yaml.safe_load(COMPOSE_FILE.read_text())["services"]["grafana"]["volumes"]
    assert source["uid"] == dashboard.PROMETHEUS.uid
    assert f"./deploy/grafana/dashboards:{provider['options']['path']}:ro" in mounts


@pytest.mark.parametrize("check", ["check config prometheus.yml", "test rules alerts_test.yml"])
def test_promtool_passes_the_configuration_and_the_alerts(check):
    subprocess.run(["promtool", *check.split()], cwd=DEPLOY / "prometheus", check=True)


def test_every_alert_is_tested_and_names_metrics_that_exist(watched):
    rules = (DEPLOY / "prometheus/alerts.yml").read_text()
    tests = (DEPLOY / "prometheus/alerts_test.yml").read_text()
    assert set(re.findall(r"alert: (\w+)", rules)) == set(re.findall(r"alertname: (\w+)", tests))
    for name in set(re.findall(r"glowplug_\w+", rules)):
        assert watched.prometheus.query(name), name
    assert watched.prometheus.query('ALERTS{alertstate="firing"}') == {}


def test_metrics_follow_prometheus_conventions(watched):
    page = httpx.get(f"{watched.live.services['evaluator'].url}/metrics", trust_env=False)
    subprocess.run(["promtool", "check", "metrics"], input=page.content, check=True)


SOME = 1e-9
# What every value in a panel must lie between.
SENSIBLE = {
    "NDCG": (SOME, 1),
    "Reward per item": (SOME, 1),
    "New users": (20 * len(REPLAYED), 20 * len(REPLAYED)),
    "NDCG@$turns": (SOME, 1),
    "Learning curve": (0, 1),
    "Experiment: reward per assigned user": (SOME, LIVE_USERS),
    "Replays: true NDCG": (SOME, 1),
    "Reward per item shown": (SOME, 1),
    "Arm shares": (SOME, 1),
    "Coverage": (80, 190),
    "Lists by placement": (2 * LIVE_USERS, 2 * LIVE_USERS),
    "Click rate by placement": (SOME, 1),
    "Revenue by placement": (0, 0),
    "Experiments: goal per user": (SOME, 10),
    "Experiments: users": (1, LIVE_USERS),
    "Signals' lag": (0, 600),
    "Replicas up": (1, 2),
    "Unmatched feedback": (0, 0),
    "Records lost to retention": (0, 0),
    "Request latency": (SOME, 5),
    "Fallback rate": (0, 0),
    "Consumer lag": (0, 20_000),
    "HTTP calls": (SOME, 10_000),
    "Events": (0, 100_000),
    "Dead letters": (0, 0),
    "Model version": (1, 1),
    "Model age": (SOME, 600),
    "Last training took": (SOME, 600),
    "Trainers at work": (1, 1),
    "Feedback waiting for a model": (0, 600),
    "Training runs": (0, 2),
}


@pytest.mark.parametrize("title", PANELS)
def test_every_query_of_a_panel_returns_sensible_data(watched, title):
    low, high = SENSIBLE[title]
    for legend, query in PANELS[title].items():
        values = watched.prometheus.query(query)
        assert values, legend
        assert all(low <= value <= high for value in values.values()), (legend, values)


def test_replicas_add_up_to_the_ndcg_that_the_replay_scored(watched):
    assert len(watched.prometheus.query('glowplug_users{source="replay"}')) == 2
    for turns in CUTOFFS:
        offline = {(policy,): watched.results[policy]["ndcg"][str(turns)] for policy in REPLAYED}
        live = watched.prometheus.query(PANELS["Replays: true NDCG"][f"@{turns}"])
        assert live == pytest.approx(offline, abs=1e-12)


def test_replicas_merge_to_the_coverage_that_the_replay_scored(watched):
    items = len(taste_dataset(users=1).items)
    offline = {(name,): watched.results[name]["coverage"]["100"] * items for name in REPLAYED}
    (query,) = PANELS["Coverage"].values()
    assert watched.prometheus.query(query) == pytest.approx(offline, rel=0.15)


def test_unmatched_feedback_is_a_share_of_live_feedback(watched):
    (query,) = PANELS["Unmatched feedback"].values()
    assert watched.prometheus.query(query, "live") == {(): pytest.approx(1 / watched.feedback)}


def test_the_dashboard_gives_students_interval_for_each_policy(watched):
    columns = PANELS["Experiment: reward per assigned user"].values()
    table = [watched.prometheus.query(query) for query in columns]
    assert set(table[0]) == {("default",), ("popular",)}
    for policy, rewards in watched.rewards.items():
        interval = stats.ttest_1samp(rewards, 0).confidence_interval()
        expected = [len(rewards), sum(rewards) / len(rewards), *interval]
        assert [column[policy,] for column in table] == pytest.approx(expected, abs=0.005)


def status(live, succeeds=True):
    replicas = [f"--at=evaluator={s.url}" for s in live.services.values() if s.name == "evaluator"]
    return live.run("status", "--port", live.settings.port, *replicas, succeeds=succeeds)


def test_status_shows_health_the_model_quality_and_the_experiment(watched):
    printed = status(watched.live)
    rows = [line.split() for line in printed.splitlines()]
    assert sum(row[-1:] == ["ready"] for row in rows) == 5
    assert re.search(r"Lag +\d+ events.*\nModel +version 1,.* on 80 users", printed)
    for policy in REPLAYED:
        scores = [f"{watched.results[policy]['ndcg'][str(turns)]:.3f}" for turns in CUTOFFS]
        assert any(row[:2] == [policy, "2,000"] and row[3:] == scores for row in rows)

    other, control = sorted(watched.rewards, key=lambda name: len(watched.rewards[name]))
    lead = stats.ttest_ind(watched.rewards[other], watched.rewards[control], equal_var=False)
    low, high = lead.confidence_interval()
    *_, mean, _, margin = next(row for row in reversed(rows) if row[:1] == [other])
    assert math.isclose(float(mean), (low + high) / 2, abs_tol=0.006)
    assert math.isclose(float(margin), (high - low) / 2, rel_tol=0.04)


def test_status_refuses_an_address_that_names_no_service():
    result = CliRunner().invoke(app, ["status", "--at", "evaluator"])
    assert (result.exit_code, result.stdout) == (1, "")
    assert "--at takes one of" in result.stderr


# Last, because it leaves one evaluator dead.
def test_counts_are_exact_after_kill_9_and_an_erasure(watched):
    survivor = watched.live.services["evaluator"]
    clicks = []
    for number in range(20):
        if number == 15:
            watched.live.services["evaluator-2"].kill()
        clicks.append(visit(watched.live, f"late-{number}", "jazz")[1])
    watched.live.http.delete("/v1/users/late-0").raise_for_status()

    expected = {
        "glowplug_users": LIVE_USERS + 1 + 19,
        "glowplug_impressions": 10 * (LIVE_USERS + 19),
        "glowplug_feedback": watched.feedback + sum(clicks[1:]),
    }
    eventually(lambda: {n: metric(survivor, n, source="live") for n in expected} == expected)
    assert status(watched.live, succeeds=False).endswith("glowplug: evaluator is down\n")
