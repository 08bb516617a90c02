"""Cosines between candidates and a user's items, in the embedding and in the text vectors."""

import numpy as np

from glowplug.config.compiled import compiled
from glowplug.contracts.arrays import Floats, Rows
from glowplug.signals.embedding import dot

NEAREST_OF = 6
LAST, RECENT, WHOLE, NEAREST = range(4)


@compiled
def cosines(vectors: Floats, candidates: Rows, own: Rows, weightings: Floats) -> Floats:
    """Returns [candidates, 4]: the cosine with three profiles, and with the nearest recent item.

    A profile is the sum of the `own` vectors under one of the `weightings`. Negative cosines count
    as 0, and so do those of an index beyond the vectors.
    """
    profiles = np.zeros((NEAREST, vectors.shape[1]), np.float32)
    found = np.zeros((len(candidates), NEAREST + 1), np.float32)
    for profile in range(NEAREST):
        for at, item in enumerate(own):
            weight = weightings[profile, at]
            if weight and item < len(vectors):
                for column in range(vectors.shape[1]):
                    profiles[profile, column] += weight * vectors[item, column]
        length = np.sqrt(dot(profiles, profile, profiles, profile)) + 1e-9
        for at, item in enumerate(candidates):
            if item < len(vectors):
                found[at, profile] = max(dot(vectors, item, profiles, profile) / length, 0)
    for seed in own[:NEAREST_OF]:
        for at, item in enumerate(candidates):
            if item != seed and max(item, seed) < len(vectors):
                found[at, NEAREST] = max(found[at, NEAREST], dot(vectors, item, vectors, seed))
    return found
