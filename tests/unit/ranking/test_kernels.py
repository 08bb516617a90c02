"""The compiled solver and top-k give what plain numpy gives."""

import numpy as np
import pytest

from glowplug.contracts.reactions import Reaction
from glowplug.policies.taste.posterior import TOLERANCE, expected_taste
from glowplug.policies.taste.prior import RANK, WIDTH
from glowplug.ranking.top import top


@pytest.mark.parametrize("facts", [0, 1, 20, 100, 101, 10_000])
@pytest.mark.parametrize("decay", [0.8, 1.0])
def test_the_expected_taste_is_the_exact_posterior_mean_within_its_tolerance(facts, decay):
    rng = np.random.default_rng(facts)
    loadings = (rng.normal(size=(10_000, 2, WIDTH)) * decay ** np.arange(WIDTH)).astype("f4")
    rows, readings = rng.permutation(10_000)[:facts], rng.random((facts, 2), "f4") * 3
    reactions = rng.choice([Reaction.IGNORED, Reaction.LIKE], facts)

    weights = np.where(reactions == Reaction.IGNORED, 0.7, 1).repeat(2)
    seen = loadings[rows].reshape(-1, WIDTH).astype(float)
    axes, surprises = seen[:, :RANK], readings.ravel() - seen[:, RANK]
    exact = np.linalg.solve(axes.T * weights @ axes + np.eye(RANK), axes.T * weights @ surprises)

    taste = expected_taste(loadings, rows, reactions, readings)
    assert np.linalg.norm(taste - [*exact, 1]) < TOLERANCE


@pytest.mark.parametrize("size", [0, 5, 64, 65, 1_000])
@pytest.mark.parametrize("k", [1, 10, 100])
def test_the_top_is_the_start_of_a_stable_sort_of_what_is_eligible(size, k):
    rng = np.random.default_rng(size)
    values, eligible = rng.integers(-50, 50, size) / 7, rng.random(size) < 0.7
    in_order = np.argsort(-values, kind="stable")
    assert top(values, eligible, k).tolist() == in_order[eligible[in_order]][:k].tolist()
