"""The verdict holds however often it is looked at."""

import numpy as np
import pytest

from benchmarks.experiments import first_winner
from glowplug.contracts.experiments import GoalSums
from glowplug.evaluation.sequential import estimate, is_split_skewed, winner


@pytest.mark.parametrize("weights", [(1, 1), (9, 1)])
def test_equal_arms_seldom_have_a_winner_at_any_look(weights):
    assert (
        sum(first_winner(seed, 100_000, 120, weights)[0] is not None for seed in range(200)) <= 10
    )


def test_a_better_arm_wins():
    assert {first_winner(seed, 10**6, 60, lift=0.5)[0] for seed in range(20)} == {"1"}


def test_the_interval_holds_the_true_mean_at_every_look():
    missed = 0
    for seed in range(100):
        totals = (np.random.default_rng(seed).random(20_000) < 0.3).cumsum()
        intervals = (
            estimate(GoalSums(n, totals[n - 1], totals[n - 1])).interval
            for n in range(100, 20_000, 200)
        )
        missed += not all(low <= 0.3 <= high for low, high in intervals)
    assert missed <= 5


def test_arms_with_nothing_to_tell_them_apart_have_no_winner():
    assert winner({"a": GoalSums(500, 0, 0), "b": GoalSums(400, 0, 0)}) is None
    assert winner({"a": GoalSums(500, 50, 5), "b": GoalSums(400, 40, 4)}) is None
    assert winner({"a": GoalSums(5, 5, 5), "b": GoalSums(400, 0, 0)}) is None


def test_a_split_is_skewed_only_beyond_chance():
    assert not is_split_skewed([0, 0], [1, 1])
    assert not is_split_skewed([9050, 950], [9, 1])
    assert is_split_skewed([5300, 4700], [1, 1])
