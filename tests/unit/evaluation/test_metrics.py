import math

import numpy as np
import pytest
from scipy import stats

from glowplug.evaluation.intervals import paired_interval
from glowplug.evaluation.metrics import dcg, ndcg, ndcg_curves


def test_the_first_two_turns_are_not_discounted():
    assert dcg([1, 1, 1, 1, 9], 4) == pytest.approx(2 + 1 / math.log2(3) + 0.5)


@pytest.mark.parametrize(("served", "expected"), [([3, 2], 1), ([1, 3], 0.8), ([], 0)])
def test_ndcg_lies_between_zero_and_one(served, expected):
    assert ndcg(served, [1, 3, 2], 2) == pytest.approx(expected)


@pytest.mark.parametrize(("served", "expected"), [([1, 0, 0], 0.3801), ([1, 0, 1], 0.6199)])
def test_the_ideal_comes_from_the_user_and_not_from_the_served_list(served, expected):
    assert ndcg(served, [1, 1, 1], 3) == pytest.approx(expected, abs=5e-5)


def test_a_user_with_nothing_to_gain_scores_zero():
    assert ndcg([0, 0], [], 2) == 0
    assert not ndcg_curves(np.zeros((1, 2)), np.zeros((1, 2))).any()


def test_curves_hold_the_ndcg_after_every_turn():
    rewards = np.random.default_rng(0).random((3, 6))
    curves = ndcg_curves(rewards, -np.sort(-rewards))
    expected = [[ndcg(row, row, turn) for turn in range(1, 7)] for row in rewards]
    np.testing.assert_allclose(curves, expected)


def test_a_paired_interval_is_that_of_the_paired_t_test():
    rng = np.random.default_rng(0)
    baseline = rng.normal(0, 100, 40)
    values = baseline + rng.normal(1, 1, 40)
    _, *bounds = paired_interval(values, baseline)
    assert bounds == pytest.approx(stats.ttest_rel(values, baseline).confidence_interval())


def test_fewer_than_two_users_prove_nothing():
    assert paired_interval([3], [1]) == (2, -math.inf, math.inf)
    assert paired_interval([], []) == (0, -math.inf, math.inf)
