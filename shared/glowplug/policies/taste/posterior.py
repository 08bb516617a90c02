"""One user's taste under the Gaussian prior of `glowplug.policies.taste.prior`."""

import numpy as np

from glowplug.config.compiled import compiled
from glowplug.contracts.arrays import Floats, Ints
from glowplug.contracts.reactions import Reaction

# Silence says less than a skip: the user may not have looked.
_TRUST = np.sqrt(
    [0.7 if reaction is Reaction.IGNORED else 1 for reaction in sorted(Reaction)], dtype="f4"
)

# Rounding aside, the taste is this near to the exact one. The prior's standard deviation is 1.
TOLERANCE = 1e-3
_MOST_STEPS = 200
_LONG_HISTORY = 100  # From here, forming EᵀE once is cheaper than going through E at every step.


@compiled
def expected_taste(loadings: Floats, rows: Ints, reactions: Ints, readings: Floats) -> Floats:
    """(width,) the posterior mean, then 1. `loadings` is (items, 2, width).

    With E = [loadings, mean − reading], it is the t that minimises |E t|² + |t|² while its last
    entry is held at 1. A history says much about only a few directions of taste, so conjugate
    gradients get there in about ten steps.
    """
    width = loadings.shape[2]
    evidence = np.empty((2 * len(rows), width), np.float32)
    for at in range(len(evidence)):
        fact, channel = divmod(at, 2)
        trust, loading = _TRUST[reactions[fact]], loadings[rows[fact], channel]
        for axis in range(width):
            evidence[at, axis] = trust * loading[axis]
        evidence[at, -1] -= trust * readings[fact, channel]
    gram = evidence.T @ evidence if len(rows) > _LONG_HISTORY else None
    per_reading, pushed = np.empty(len(evidence), np.float32), np.empty(width, np.float32)

    def push(vector: Floats) -> None:
        """pushed = (EᵀE + I) vector, but for the entry that is held."""
        if gram is None:
            np.dot(np.dot(evidence, vector, per_reading), evidence, pushed)
        else:
            np.dot(gram, vector, pushed)
        for axis in range(width):
            pushed[axis] += vector[axis]
        pushed[-1] = 0

    taste = np.zeros(width, np.float32)
    taste[-1] = 1
    push(taste)
    residual, direction = -pushed, -pushed
    error = residual @ residual
    for _ in range(_MOST_STEPS):
        if error < TOLERANCE**2:
            break
        push(direction)
        stride = error / (direction @ pushed)
        for axis in range(width):
            taste[axis] += stride * direction[axis]
            residual[axis] -= stride * pushed[axis]
        error, earlier_error = residual @ residual, error
        for axis in range(width):
            direction[axis] = residual[axis] + error / earlier_error * direction[axis]
    return taste
