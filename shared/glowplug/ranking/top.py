"""Picks the best few of many scores."""

import numpy as np

from glowplug.arrays import Bools, Floats, Ints

_LOWEST = np.float32(-np.inf)


def top(values: Floats, eligible: Bools, k: int) -> Ints:
    """The places of up to `k` of the highest eligible values, highest first."""
    masked = np.where(eligible, values, _LOWEST)
    if k == 1 and len(masked) and eligible[best := masked.argmax()]:
        return np.array([best])
    if k < len(masked):
        masked.partition(-k)
        eligible = eligible & (values >= masked[-k])
    # Taking every tie and sorting stably makes the lower row win, on any processor.
    places = eligible.nonzero()[0]
    return places[(-values[places]).argsort(kind="stable")[:k]]
