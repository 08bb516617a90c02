"""How well the rating models predict ratings that they have not seen."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from glowplug.contracts.items import Item
from glowplug.contracts.reactions import RATINGS
from glowplug.policies.algebra import entries, stacked
from glowplug.policies.als import ratings
from glowplug.policies.baselines.content import inputs_of, weights_for
from glowplug.policies.parts import Training
from glowplug.training.fitting import interactions

_HELD_OUT = 0.2


def rmse(facts: pl.DataFrame, items: Sequence[Item], seed: int = 0) -> dict[str, float]:
    """Each rating model's root mean squared error, in rewards, on a random fifth of the ratings.

    Empty if there are too few ratings to hold any out.
    """
    is_rating = pl.col("reaction").is_in(list(RATINGS))
    data = interactions(facts.filter(is_rating), items)
    count = len(data.rows)
    held_out = np.random.default_rng(seed).permutation(count) < int(count * _HELD_OUT)
    if not held_out.any():
        return {}
    known, test = data.where(~held_out), data.where(held_out)
    training = Training(known, seed)
    means = training.part(ratings.fit_means).tables[ratings.MEANS][:, 0]
    factors = training.part(ratings.fit).tables[ratings.FACTORS]
    inputs = inputs_of(data.features, list(data.features.column_of), data.features.years)
    deviations = entries(known.matrix(known.rewards - means[known.rows]))
    weights = stacked((weights_for(inputs, *row) for row in deviations), inputs.shape[1])

    corrections = {
        "mean": 0.0,
        "content": np.vecdot(weights[test.users], inputs[test.rows]),
        "factorisation": np.vecdot(ratings.user_vectors(training)[test.users], factors[test.rows]),
    }
    lowest, highest = known.rewards.min(), known.rewards.max()
    errors = {
        name: (means[test.rows] + correction).clip(lowest, highest) - test.rewards
        for name, correction in corrections.items()
    }
    return {name: float(np.sqrt(np.square(error).mean())) for name, error in errors.items()}
