"""A Gaussian prior over everything that a new user might do.

Each reaction is read on two channels: how much the item was liked, and whether it drew any
reaction at all. On each channel

    reading = item's mean + item's loadings · user's taste + noise,    taste ~ N(0, I).

Whole histories give the means and, as principal components, the loadings. Live histories cover
only what was shown, so they refine that fit on those cells alone, in `glowplug.models.refinement`.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from glowplug.arrays import Floats, Ints
from glowplug.models.interactions import IS_POSITIVE, KIND, Interactions
from glowplug.models.parts import Part, Training
from glowplug.models.recency import Timeline
from glowplug.models.refinement import refine
from glowplug.reactions import Reaction

RANK = 47
WIDTH = RANK + 1  # The loadings, then the mean.

LOADINGS = "tastes.loadings"  # (items, 2 × WIDTH) both channels, in units of their noise
LIKING = "tastes.liking"  # (items, WIDTH) what is ranked by
DOUBT = "tastes.doubt"  # (items, 1) the standard error of a mean that rests on too little
READINGS = "tastes.readings"  # (2, reactions, 2) see `Reader`
USERS = "tastes.users"  # (users, RANK), private
WEIGHTS = "tastes.weights"  # (users,), private

NOISE = np.sqrt(np.array([0.2, 0.22], np.float32))
_SCALE = np.array([1.0, 0.6], np.float32)  # How much each channel counts in the components.
_GRADING = 0.27  # How far one standard deviation of rating moves the first channel.
_LUKEWARM = 0.15  # The first channel's reading of a typical low rating.
_COVARIANCE_PATIENCE = 3.0  # Tastes drift more slowly than popularity does.
_ACTIVITY_DAMPING = 0.5
_SPARE_COMPONENTS = 24
_POWER_ITERATIONS = 3
_TRUSTED_USERS = 100  # From this many whole histories up, no exploration is needed.
_PRIOR_USERS = 8.0
_MOST_PRIOR_USERS = 300.0
_UNKNOWN_SPREAD = 0.12


@dataclass(frozen=True)
class Reader:
    """Turns facts into readings: (reactions, 2) `offsets` + `slopes` × the reward."""

    offsets: Floats
    slopes: Floats

    @classmethod
    def of(cls, data: Interactions) -> Self:
        offsets = np.column_stack((IS_POSITIVE, KIND > 0)).astype(np.float32)
        slopes = np.zeros_like(offsets)
        grades = {Reaction.LOW_RATING: _LUKEWARM, Reaction.HIGH_RATING: 1.0}
        rewards = {grade: data.rewards[data.reactions == grade] for grade in grades}
        if all(map(len, rewards.values())):
            slope = _GRADING / max(float(np.concatenate([*rewards.values()]).std()), 0.1)
            for grade, typical in grades.items():
                slopes[grade, 0] = slope
                offsets[grade, 0] = typical - slope * rewards[grade].mean()
        # Training cannot say what a reaction that it never saw goes with, so that is a plain no.
        for negative in (Reaction.DISLIKE, Reaction.LOW_RATING):
            if not (data.reactions == negative).any():
                offsets[negative] = 0
        return cls(offsets, slopes)

    def read(self, reactions: Ints, rewards: Floats) -> Floats:
        """(n, 2)"""
        graded = self.slopes.take(reactions, axis=0) * rewards[:, None]
        return np.maximum(self.offsets.take(reactions, axis=0) + graded, 0, dtype=np.float32)


def fit(training: Training) -> Part:
    data, rng = training.data, training.rng()
    reader = Reader.of(data)
    is_whole = data.whole[data.users]
    whole, live = (data if is_whole.all() else data.where(is_whole)), data.where(~is_whole)
    loadings, users, weights, evidence = _from_whole(whole, reader, rng)
    whole.fill_cold(loadings.reshape(len(loadings), 2 * WIDTH))

    # With few whole histories, what is not known about an item is a guess from its content.
    ignorance = max(1 - np.count_nonzero(data.whole) / _TRUSTED_USERS, 0.0)
    readings = reader.read(live.reactions, live.rewards)
    guess = _guess(data, readings, rng)
    share = ignorance * _PRIOR_USERS / (_PRIOR_USERS + np.count_nonzero(data.whole))
    loadings = (1 - share) * loadings + share * guess
    strength = _PRIOR_USERS + np.minimum(evidence, _MOST_PRIOR_USERS)
    refine(live, readings, loadings, strength, users)

    liking = loadings[:, 0].copy()
    rate = liking[:, -1].clip(0.02, 0.5)
    doubt = ignorance * np.sqrt(rate * (1 - rate) / (strength + live.per_item()))
    tables = {
        LOADINGS: (loadings / NOISE[:, None]).reshape(len(loadings), 2 * WIDTH),
        LIKING: liking,
        DOUBT: doubt[:, None],
    }
    tables = {name: table.astype(np.float32) for name, table in tables.items()}
    rarity = 1 / (1 + data.per_item())
    cold = {name: data.features.category_means(table, rarity) for name, table in tables.items()}
    constants = {READINGS: np.stack((reader.offsets, reader.slopes)) / NOISE}
    return Part(tables, cold, constants, private={USERS: users, WEIGHTS: weights})


def _from_whole(
    data: Interactions, reader: Reader, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """Loadings (items, 2, WIDTH), tastes (users, RANK), and how many users judged each item."""
    size, counts = data.shape[1], data.per_user()
    loadings = np.zeros((size, 2, WIDTH), np.float32)
    users = np.zeros((data.user_count, RANK), np.float32)
    if not len(data.rows):
        return loadings, users, counts, np.zeros(size, np.float32)
    readings = reader.read(data.reactions, data.rewards)
    readings *= _SCALE
    # Row 2i is item i's first channel, and row 2i + 1 its second.
    columns = (2 * data.rows[:, None] + np.arange(2, dtype=np.int32)).ravel()
    shape = (data.user_count, 2 * size)
    matrix = sparse.csr_array((readings.ravel(), columns, 2 * data.starts), shape=shape)

    timeline = Timeline(data)
    half_life = timeline.best_half_life()
    recent = timeline.weights(half_life)
    exposure = timeline.exposure(recent)
    weights = timeline.weights(_COVARIANCE_PATIENCE * half_life)
    centre, shares = weights @ matrix, weights.copy()
    # A few very active users would otherwise decide the components.
    weights *= (counts / counts[counts > 0].mean() + 0.1) ** -_ACTIVITY_DAMPING
    axes, variances = _components(matrix, centre, weights, rng)
    # What the first component left out explains is taken to be noise in all of those kept.
    noise = variances[RANK] if len(variances) > RANK else 0.0
    axes, spreads = axes[:, :RANK], np.sqrt(variances[:RANK] - noise)
    rank = len(spreads)
    loadings[:, :, :rank] = (axes * spreads).reshape(size, 2, rank)
    loadings[:, :, -1] = (recent @ matrix).reshape(size, 2) / exposure[:, None]
    users[:, :rank] = (matrix @ axes - centre @ axes) / np.maximum(spreads, 0.05)
    evidence = np.count_nonzero(counts) * exposure * (data.per_item() > 0)
    return loadings / _SCALE[:, None], users, shares, evidence


def _components(
    matrix: sparse.csr_array, centre: Floats, weights: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The weighted rows' leading axes and variances, by randomised subspace iteration.

    Written out because no library weights and centres a sparse matrix without making it dense.
    """

    def covariance_times(basis: Floats) -> Floats:
        weighted = (matrix @ basis - centre @ basis) * weights[:, None]
        product: Floats = matrix.T @ weighted - np.outer(centre, weighted.sum(axis=0))
        return product

    product: Floats = rng.standard_normal((len(centre), RANK + _SPARE_COMPONENTS), np.float32)
    for _ in range(_POWER_ITERATIONS + 2):
        basis = np.linalg.qr(product).Q
        product = covariance_times(basis)
    variances, rotation = np.linalg.eigh(basis.T @ product)
    return basis @ rotation[:, ::-1], variances[::-1].clip(0)


def _guess(data: Interactions, readings: Floats, rng: np.random.Generator) -> Floats:
    """(items, 2, WIDTH) before any evidence: users differ in how much they like, and in which
    categories."""
    guess = np.zeros((data.shape[1], 2, WIDTH), np.float32)
    guess[:, :, 0] = _UNKNOWN_SPREAD
    guess[:, :, 1:-1] = _UNKNOWN_SPREAD * data.features.sketch(RANK - 1)[:, None]
    guess[:, :, -1] = 0.1
    return guess
