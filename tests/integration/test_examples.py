"""The examples in the README and the integration page, run as they are written."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.deployment import deployed, patient_settings

ROOT = Path(__file__).parents[2]


def examples(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def run(language, code, folder, environment):
    command = ["sh", "-e", "-c", code] if language == "sh" else [sys.executable, "-c", code]
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"}
    done = subprocess.run(
        command, cwd=folder, env=environment | path, capture_output=True, text=True
    )
    assert done.returncode == 0, code + done.stdout + done.stderr
    return done.stdout


def test_the_examples_work_against_a_new_deployment(kafka, tmp_path):
    services = ["request", "bandit-worker", "model-refresh"]
    with deployed(tmp_path / "data", patient_settings(kafka), services=services) as deployment:

        def run_here(language, code):
            code = code.replace("localhost:8000", deployment.stack.url.removeprefix("http://"))
            code = code.replace("localhost:9092", kafka)
            code = code.replace('"glowplug.', f'"{deployment.settings.topic_prefix}.')
            return run(language, code, tmp_path, deployment.environment)

        stocked, imported, asked, by_kafka, in_process, shop, news = (
            run_here(*example) for example in examples("docs/integrating.md")
        )
        readme = [run_here(*example) for example in examples("README.md") if "curl" in example[1]]

    assert json.loads(stocked) == {"accepted": 4}
    assert "model 1 was trained on 4 facts and is served" in imported
    assert '"reason":{"kind":"favourite"}' in asked
    assert '"feedback_count":1' in asked
    assert len(json.loads(by_kafka.replace("'", '"'))) == 2
    assert "'Blue'" not in by_kafka
    assert in_process.endswith("\n1\n")
    *_, page, basket, _, _, carol = map(json.loads, shop.splitlines()[2:])
    shelves = [sorted(item["item_id"] for item in one["items"]) for one in (*page, basket)]
    assert shelves == [["teapot"], ["mug-blue", "tray"], ["mug-blue", "tray"]]
    assert (page[0]["items"][0]["attributes"], carol["feedback_count"]) == ({"price": 19}, 2)
    first, second = json.loads(news)
    assert "bridge" in first
    assert sorted(first + second) == ["bridge", "storm", "vote"]
    assert '"fallback":false' in "".join(readme)


@pytest.mark.slow
def test_the_demo_shows_a_list_adapting_and_beats_popularity(tmp_path):
    environment = os.environ | {"GLOWPLUG_MOVIELENS_URL": "", "COLUMNS": "200"}
    printed = run("sh", "glowplug demo", tmp_path, environment)
    liked = re.findall(r"^ \d+ +(.+?)  .* ★{4,} *$", printed, re.M)
    reasons = re.findall(r"  liked (.+?)  ", printed)
    assert reasons
    assert set(reasons) <= set(liked)
    hits, ndcg = (printed.split(title)[1] for title in ("Hits after", "NDCG after"))

    def last_figure(table, policy):
        return float(re.search(rf"^ {policy} .* ([\d.]+) *$", table, re.M)[1])

    assert abs(last_figure(hits, "popular") - 5.138) < 0.06
    assert last_figure(hits, "default") >= 8.15
    assert last_figure(ndcg, "default") > last_figure(ndcg, "popular")
    assert not list(tmp_path.iterdir())
