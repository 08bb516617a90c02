"""The evaluator's running totals, against a plain count of the same log."""

import random
from collections import Counter, defaultdict
from types import SimpleNamespace

import pytest

from glowplug.contracts import wire
from glowplug.contracts.events import (
    Erasure,
    Retraction,
    Tick,
)
from glowplug.contracts.outcomes import Erased, Reacted, Retracted, Shown
from glowplug.evaluation.metrics import ndcg
from glowplug_evaluator.first_turns import CUTOFFS
from tests.support.evaluator import Evaluator


def busy_day(evaluator, rng):
    """Every kind of event, with restarts and with outcomes that come twice."""
    lists = defaultdict(list)
    for number in range(400):
        user_id, dice = rng.choice("abcd"), rng.random()
        if dice < 0.3:
            policy = rng.choice([None] * 9 + ["popular"])
            items = evaluator.ask(user_id, rng.randint(1, 9), request_id=str(number), policy=policy)
            lists[user_id].append((str(number), items))
            if rng.random() < 0.15:
                evaluator.tell(Retraction(user_id=user_id, request_id=str(number)))
        elif dice < 0.85 and lists[user_id]:
            item_id = rng.choice(rng.choice(lists[user_id])[1])
            kind = rng.choice(["click", "skip", "like", "dislike", "rating"])
            evaluator.react(user_id, item_id, kind, rng.randint(1, 5) if kind == "rating" else None)
        elif dice < 0.86:
            evaluator.tell(rng.choice([Erasure, Tick])(user_id=user_id))
        elif dice < 0.88 and lists[user_id] and evaluator.states[user_id].turns < 100:
            evaluator.tell(Retraction(user_id=user_id, request_id=rng.choice(lists[user_id])[0]))
        elif dice < 0.95:
            for outcome in evaluator.log[-5:]:
                evaluator.read(wire.encode(outcome))
        else:
            evaluator.scores.flush()
            evaluator.restart()
        evaluator.now += 1


def turns_by_user(log):
    """The plain way: every turn that each user has had, with its policy and reward."""
    users = defaultdict(dict)
    for outcome in log:
        turns = users[outcome.user_id]
        if isinstance(outcome, Shown):
            for position in outcome.positions.values():
                turns[outcome.first_turn + position] = SimpleNamespace(list=outcome, reward=0.0)
        elif isinstance(outcome, Retracted):
            for position in outcome.positions.values():
                del turns[outcome.first_turn + position]
        elif isinstance(outcome, Reacted) and outcome.showing:
            turns[outcome.showing.turn].reward += outcome.gain
        elif isinstance(outcome, Erased):
            turns.clear()
    return [list(turns.values()) for turns in users.values()]


@pytest.mark.parametrize("seed", range(12))
def test_running_totals_equal_a_plain_count_of_the_log(seed):
    evaluator = Evaluator()
    busy_day(evaluator, random.Random(seed))
    expected = Counter()
    for turns in turns_by_user(evaluator.log):
        rewards = [turn.reward for turn in turns]
        for cutoff in (cutoff for cutoff in CUTOFFS if cutoff <= len(turns)):
            policy, *others = {turn.list.policy for turn in turns[:cutoff]}
            labels = ("live", "mixed" if others else policy, str(cutoff), "top")
            expected["glowplug_ndcg_users", *labels] += 1
            expected["glowplug_ndcg_summed", *labels] += ndcg(rewards, [1] * cutoff, cutoff)
        for place, turn in enumerate(turns, start=1):
            expected["glowplug_impressions", "live"] += 1
            expected["glowplug_recent_impressions", "live", turn.list.policy] += 1
            expected["glowplug_recent_reward", "live", turn.list.policy] += turn.reward
            if place <= 100:
                labels = ("live", turn.list.policy, str(place))
                expected["glowplug_turn_users", *labels] += 1
                expected["glowplug_turn_reward", *labels] += turn.reward
        if assigned := [turn for turn in turns if turn.list.assigned]:
            policy, reward = assigned[0].list.policy, sum(turn.reward for turn in assigned)
            expected["glowplug_experiment_users", policy] += 1
            expected["glowplug_experiment_reward", policy] += reward
            expected["glowplug_experiment_reward_squared", policy] += reward**2
    expected["glowplug_feedback", "live"] = sum(s.feedback_count for s in evaluator.states.values())

    names = {series[0] for series in expected}
    running = evaluator.figures()
    found = {series: value for series, value in running.items() if series[0] in names}
    assert found == pytest.approx(dict(expected), abs=1e-6)
    evaluator.restart()
    assert evaluator.figures() == pytest.approx(running, abs=1e-9)
