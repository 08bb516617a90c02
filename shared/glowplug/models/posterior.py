"""One user's taste under the Gaussian prior of `glowplug.models.tastes`."""

import numpy as np

from glowplug.arrays import Floats, Ints
from glowplug.compiled import compiled
from glowplug.models.tastes import RANK, WIDTH
from glowplug.reactions import Reaction

# Silence says less than a skip: the user may not have looked.
_TRUST = np.sqrt([0.7 if reaction is Reaction.IGNORED else 1 for reaction in Reaction], dtype="f4")


@compiled
def expected_taste(loadings: Floats, rows: Ints, reactions: Ints, readings: Floats) -> Floats:
    """(WIDTH,) the posterior mean, then 1.

    With E = [loadings, mean − reading], it is the t that minimises |E t|² + |t|² while its last
    entry is held at 1, so the first RANK entries of (EᵀE + I) t are zero.
    """
    evidence = np.empty((2 * len(rows), WIDTH), np.float32)
    for fact, row in enumerate(rows):
        trust = _TRUST[reactions[fact]]
        for channel in range(2):
            for axis in range(WIDTH):
                evidence[2 * fact + channel, axis] = trust * loadings[row, channel * WIDTH + axis]
            evidence[2 * fact + channel, RANK] -= trust * readings[fact, channel]
    system = np.dot(evidence.T, evidence)

    # Gaussian elimination by whole rows. At this size, that is quicker than calling LAPACK.
    pivot = np.empty(WIDTH, np.float32)
    for step in range(RANK):
        system[step, step] += 1
        for axis in range(WIDTH):
            pivot[axis] = system[step, axis] / system[step, step]
        for below in range(step + 1, RANK):
            factor = system[step, below]
            for axis in range(WIDTH):
                system[below, axis] -= factor * pivot[axis]
    taste = np.zeros(WIDTH, np.float32)
    taste[RANK] = 1
    for step in range(RANK - 1, -1, -1):
        known = np.float32(0)
        for axis in range(WIDTH):
            known += system[step, axis] * taste[axis]
        taste[step] = -known / system[step, step]
    return taste
