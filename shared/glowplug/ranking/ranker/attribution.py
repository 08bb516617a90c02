"""Says which source carried each listed item, and from which of the user's items it started."""

from typing import NamedTuple

import numpy as np

from glowplug.config.compiled import compiled
from glowplug.contracts.arrays import Floats, Ints, Rows
from glowplug.ranking.ranker.features import FEATURE_SOURCE, FEATURES, as_matrix
from glowplug.ranking.ranker.gathering import Described
from glowplug.ranking.ranker.network import Ranker
from glowplug.signals.embedding import Embedding, dot, slot_in
from glowplug.signals.layout import EMPTY, TOGETHER, SignalArrays
from glowplug.signals.pairs import partners_of
from glowplug.signals.query import (
    FOLLOWS,
    GOES_WITH,
    NO_SOURCE,
    SIMILAR,
    SOURCES,
    TEXT,
    TRENDING,
    Query,
)

SOURCE_NUMBERS = np.arange(len(SOURCES))
SOURCE_COLUMNS = SOURCE_NUMBERS[:, None] == FEATURE_SOURCE


class Reasons(NamedTuple):
    sources: Ints  # into SOURCES, or NO_SOURCE
    seeds: Rows  # for follows, together, similar and text; otherwise, or if none stands out, −1


def explain(
    signals: SignalArrays,
    embedding: Embedding,
    query: Query,
    ranker: Ranker,
    candidates: Described,
    listed: Ints,
) -> Reasons:
    """Of the sources that nominated each listed candidate, names the one its score needs most.

    A source is taken away by zeroing its features. Every item has some popularity, so trending's
    are set to the candidates' mean instead: it carries only what is more popular than its rivals.
    """
    if not len(listed):
        return Reasons(np.empty(0, np.int64), np.empty(0, np.int32))
    features = as_matrix(candidates.features)
    baseline = features.mean(axis=0) * SOURCE_COLUMNS[TRENDING]
    items, sources = np.nonzero(candidates.sources[listed, None] >> SOURCE_NUMBERS & 1)
    without = np.where(SOURCE_COLUMNS[sources], baseline, features[listed[items]])
    scores = np.full((len(listed), len(SOURCES)), np.inf)
    scores[items, sources] = ranker.logits(without.view(FEATURES).ravel())
    carriers = np.where(scores.min(axis=1) < np.inf, scores.argmin(axis=1), NO_SOURCE)
    rows, seeds, weights = candidates.rows[listed], candidates.seeds, candidates.seed_weights
    return Reasons(carriers, _seeds(signals, embedding, query, rows, carriers, seeds, weights))


@compiled
def _seeds(
    signals: SignalArrays,
    embedding: Embedding,
    query: Query,
    rows: Rows,
    carriers: Ints,
    seeds: Rows,
    seed_weights: Floats,
) -> Rows:
    """Returns the seed that gave each row the most evidence in the source that carried it."""
    found = np.full(len(rows), EMPTY, np.int32)
    for at, row in enumerate(rows):
        source, most = carriers[at], 0.0
        for number, seed in enumerate(seeds):
            evidence = 0.0
            if source in (FOLLOWS, GOES_WITH):
                evidence = seed_weights[number] * _share(signals, source, seed, row, query.now)
            elif source == SIMILAR:
                slot, other = slot_in(embedding.slot_of, row), slot_in(embedding.slot_of, seed)
                evidence = dot(embedding.vectors, slot, embedding.vectors, other)
            elif source == TEXT and max(row, seed) < len(query.text):
                evidence = dot(query.text, row, query.text, seed)
            if seed != row and evidence > most:
                found[at], most = seed, evidence
    return found


@compiled
def _share(signals: SignalArrays, source: int, seed: int, row: int, now: float) -> float:
    """Returns Σ P(row | seed) over a source's pair tables. Those of follows come first."""
    share = 0.0
    for table in range(TOGETHER) if source == FOLLOWS else range(TOGETHER, TOGETHER + 1):
        partners, weights, scale = partners_of(signals, table, seed, now)
        for at, partner in enumerate(partners):
            if partner == row:
                share += weights[at] * scale
    return share
