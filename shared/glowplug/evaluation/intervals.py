"""Confidence intervals, at 95%."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from glowplug.evaluation.metrics import Numbers


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


def margin(count: float, variance_of_mean: float) -> float:
    """Half the width of Student's interval. From fewer than two values nothing can be told."""
    return (
        float(stdtrit(count - 1, 0.975)) * math.sqrt(variance_of_mean) if count >= 2 else math.inf
    )


def paired_interval(values: Numbers, baseline: Numbers | float = 0.0) -> Interval:
    """For the mean of `values - baseline`, which are the same users' scores."""
    differences = np.subtract(values, baseline, dtype=float)
    count = len(differences)
    mean = float(differences.mean()) if count else 0.0
    half = margin(count, float(differences.var(ddof=1)) / count if count > 1 else 0.0)
    return Interval(mean, mean - half, mean + half)


def as_json(interval: Interval) -> dict[str, float | None]:
    return {name: x if math.isfinite(x) else None for name, x in interval._asdict().items()}
