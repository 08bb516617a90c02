"""The whole loop gives what the offline evaluation gives."""

import json
import signal

import pytest

from glowplug.config.rules import Rules
from glowplug.evaluation.replay import Plan, StepVisit, play
from glowplug.policies import POLICIES
from glowplug.policies.model import Model
from glowplug.step import World
from glowplug.storage.store import Store
from glowplug.streaming.control import read_registry
from glowplug.training.offline import evaluate
from glowplug_cli.client import importing, replaying
from glowplug_cli.client.session import connect
from glowplug_cli.terminal import progress_bars
from tests.support.deployment import eventually, metric, new_user
from tests.support.tastes import genre_of, taste_dataset, write_files


class HttpVisit:
    def __init__(self, deployment, user_id, policy):
        self.deployment, self.user_id, self.policy = deployment, user_id, policy

    def recommend(self, k, candidates):
        return self.deployment.item_ids(self.user_id, k, policy=self.policy)

    def learn(self, item_id, response):
        self.deployment.feedback(self.user_id, item_id, response.type, value=response.value)


@pytest.fixture
def served_world(running):
    registry = read_registry(running.settings, running.topics)
    model = Store(running.settings.store).read_model(registry.info(registry.serving))
    with connect(running.settings) as session:
        return World(Model(model, importing.catalogue(session).values()), Rules())


@pytest.mark.parametrize("policy", ["default", "thompson"])
def test_http_gives_the_items_that_offline_gives(running, served_world, taste_split, policy):
    plan = Plan(turns=8, k=2)
    for user in taste_split.users[:4]:
        user_id = new_user()
        live = play(HttpVisit(running, user_id, policy), user, plan)
        assert live == play(StepVisit(served_world, policy, user_id), user, plan)


def test_kafka_gives_the_items_that_offline_gives_under_every_policy(
    running, served_world, taste_split
):
    plan = Plan(turns=6, k=3)
    policies = [name for name, policy in POLICIES.items() if not policy.reads_signals]
    with connect(running.settings) as session:
        visits = replaying.replay(session, taste_split, policies, plan, progress_bars())
    assert len(visits) == len(policies) * len(taste_split.users)
    for visit in visits:
        offline = StepVisit(served_world, visit.policy, visit.user.user_id)
        assert visit.item_ids() == play(offline, visit.user, plan)


def test_the_evaluator_and_a_replay_report_the_offline_ndcg(running, taste_split, tmp_path):
    offline = evaluate(taste_split, ["popular", "default"], Plan(turns=15)).means
    files = write_files(taste_dataset(users=100), tmp_path)
    printed = json.loads(running.run("replay", *files, "--turns", 15, "--json"))["policies"]
    assert offline["default"]["ndcg"][15] > offline["popular"]["ndcg"][15]

    def evaluator_agrees():
        for policy, means in offline.items():
            for turns in (5, 10, 15):
                labels = {"policy": policy, "turns": str(turns), "ideal": "true"}
                live = metric(running.services["evaluator"], "glowplug_ndcg", **labels)
                assert live == pytest.approx(means["ndcg"][turns], abs=1e-6)
                assert printed[policy]["ndcg"][str(turns)] == pytest.approx(means["ndcg"][turns])
        return True

    eventually(evaluator_agrees, 30)


def test_acknowledged_feedback_changes_the_very_next_answer(running):
    for genre in ("jazz", "punk", "soul", "folk") * 3:
        user_id = new_user()
        running.feedback(user_id, f"{genre}-0")
        assert genre_of(running.item_ids(user_id, 1)[0]) == genre


def test_acknowledged_feedback_survives_kill_9_of_the_worker(running):
    pairs = [("a/b", "c"), ("a", "b/c"), (new_user(), "punk-0")]
    worker = running.services["bandit-worker"]
    running.feedback(*pairs[0])
    running.profile(pairs[0][0])
    running.feedback(*pairs[1])
    worker.send_signal(signal.SIGKILL)
    running.feedback(*pairs[2])
    assert genre_of(running.item_ids(pairs[2][0], 1, preview=True)[0]) == "punk"
    for user_id, item_id in pairs:
        profile = running.profile(user_id)
        assert [fact["item_id"] for fact in profile["facts"]] == [item_id]
        assert profile["feedback_count"] == 1
