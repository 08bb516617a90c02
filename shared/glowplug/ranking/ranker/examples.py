"""Lists of candidates with known answers, stored end to end."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from glowplug.contracts.arrays import Doubles, Floats, Ints, Records, Rows
from glowplug.ranking.ranker.blend import blend
from glowplug.ranking.ranker.features import FEATURE_SOURCE, FEATURES, as_matrix
from glowplug.ranking.ranker.gathering import Described
from glowplug.signals.query import ALL_SOURCES

LIST_LENGTH = 10
LEAST_CHANCE = 1e-3
HARD_NEGATIVES = 20
RANDOM_NEGATIVES = 28


class Example(NamedTuple):
    """One list."""

    features: Records
    sources: Rows
    gains: Floats  # what showing each candidate adds to the hit rate
    offsets: Floats  # log of how many candidates each stands for


class Examples(NamedTuple):
    """Many lists: list i is `starts[i]` to `starts[i + 1]` of each column."""

    features: Records
    sources: Rows
    gains: Floats
    offsets: Floats
    starts: Ints


def label(candidates: Described, answers: Rows) -> Example:
    hits = (candidates.rows[:, None] == answers).any(axis=1)
    gains = hits.astype(np.float32) / min(LIST_LENGTH, len(set(answers.tolist())))
    return Example(candidates.features, candidates.sources, gains, np.zeros_like(gains))


def thin(example: Example, rng: np.random.Generator) -> Example:
    """Keeps the hits, the blend's best misses, and a sample of the rest.

    The offsets keep the softmax's denominator unbiased. A list keeps more misses for more hits.
    """
    hits, misses = np.flatnonzero(example.gains), np.flatnonzero(example.gains == 0)
    hard, sampled = HARD_NEGATIVES * len(hits), RANDOM_NEGATIVES * len(hits)
    if len(misses) <= hard + sampled:
        return example
    misses = misses[np.argsort(-blend(example.features)[misses])]
    stride = (len(misses) - hard) / sampled
    picks = hard + ((np.arange(sampled) + rng.random()) * stride).astype(np.int64)
    kept = np.concatenate([hits, misses[:hard], misses[picks]])
    offsets = np.zeros(len(kept), np.float32)
    offsets[-sampled:] = np.log(stride)
    return Example(example.features.take(kept), example.sources[kept], example.gains[kept], offsets)


def stack(lists: list[Example]) -> Examples:
    features, sources, gains, offsets = zip(*lists, strict=True)
    # Joining records as plain floats spares numpy comparing their fields for every list.
    matrix = np.concatenate([records.view(np.float32) for records in features])
    return Examples(
        matrix.view(FEATURES),
        np.concatenate(sources),
        np.concatenate(gains),
        np.concatenate(offsets),
        np.cumsum([0, *map(len, gains)]),
    )


def restricted(examples: Examples, sources: int) -> Examples:
    """Returns the lists as they would have been with only these sources."""
    if sources == ALL_SOURCES:
        return examples
    kept = np.flatnonzero(examples.sources & sources)
    matrix = as_matrix(examples.features).take(kept, axis=0)
    matrix *= ((FEATURE_SOURCE < 0) | (sources >> FEATURE_SOURCE.clip(0) & 1)).astype(np.float32)
    return Examples(
        matrix.view(FEATURES).ravel(),
        examples.sources[kept],
        examples.gains[kept],
        examples.offsets[kept],
        np.searchsorted(kept, examples.starts),
    )


def hit_rates(examples: Examples, scores: Floats) -> Doubles:
    """Returns the gain of each list's top `LIST_LENGTH`."""
    return np.array(
        [
            examples.gains[start:end][np.argsort(-scores[start:end])[:LIST_LENGTH]].sum()
            for start, end in pairwise(examples.starts)
        ],
        np.float64,
    )


def likelihood(examples: Examples, scores: Floats) -> float:
    """Returns the mean of Σ gain · log(1 + chance / LEAST_CHANCE) over whole lists.

    An answer that is no candidate adds 0, so unlike the loss this compares sets of sources. It is
    far less noisy than the hit rate.
    """
    lists = np.repeat(np.arange(len(examples.starts) - 1), np.diff(examples.starts))
    odds = np.exp(scores, dtype=np.float64)
    chances = odds / np.bincount(lists, odds)[lists]
    return float(examples.gains @ np.log1p(chances / LEAST_CHANCE)) / (len(examples.starts) - 1)
