"""A Gaussian prior over everything that a new user might do.

Each fact gives a reading on two channels (see `readings`), and on each

    reading = item's mean + item's loadings · user's taste + noise,    taste ~ N(0, I).

Whole histories give the means and, as principal components, the loadings. Live histories cover
only what was shown, so they refine that fit on those cells alone, in `refinement`.
"""

import math

import numpy as np
from scipy import sparse

from glowplug.catalogue.features import Features
from glowplug.contracts.arrays import Bools, Floats, Ints
from glowplug.policies.interactions import Interactions
from glowplug.policies.parts import Part, Training
from glowplug.policies.taste.components import components
from glowplug.policies.taste.readings import Reader
from glowplug.policies.taste.recency import Timeline
from glowplug.policies.taste.refinement import refine
from glowplug.policies.trained import HEAD

RANK = 47
WIDTH = RANK + 1  # The loadings, then the mean.

# These two hold only the `kept_axes`.
LOADINGS = "tastes.loadings"  # (items, 2 × kept) both channels, in units of their noise
LIKING = "tastes.liking"  # (items, kept) the first channel, which is what is ranked by
DOUBT = "tastes.doubt"  # (items, 1) the standard error of a mean that rests on too little
READINGS = "tastes.readings"  # (2, reactions, 2) a `Reader`, in units of noise
USERS = "tastes.users"  # (users, RANK), private
UNSCALED = "tastes.unscaled"  # (items, 2, WIDTH), private
WEIGHTS = "tastes.weights"  # (users,), private; 0 unless the history is whole

_LANES = 8  # Rows are quickest to multiply when their width is a multiple of this.
_NOISE_SHARE = 0.7
_LEAST_NOISE = 0.02
_SHOWN_ITEMS = 30
_SCALE = np.array([1.0, 0.6], np.float32)  # How much each channel counts in the components.
_COVARIANCE_PATIENCE = 3.0  # Tastes drift more slowly than popularity does.
_ACTIVITY_DAMPING = 0.5

_TRUSTED_USERS = 50  # From this many whole histories up, nothing is guessed or explored.
_PRIOR_USERS = 8.0  # What a guess is worth.
_MOST_PRIOR_USERS = 300.0  # However large an import was, live facts can overrule it.
_GUESSED_MEAN = 0.1
_GUESSED_ACTIVITY = 0.35
_GUESSED_CONTENT = 0.3
_OPTIMISM = 1.1
_LIKES_PER_ITEM = 1.7  # When exploration has fallen by half.


def fit(training: Training) -> Part:
    data = training.data
    reader = Reader.fitted(data.reactions, data.rewards)
    is_whole = data.whole[data.users]
    whole, live = (data if is_whole.all() else data.where(is_whole)), data.where(~is_whole)
    loadings, users, weights, evidence = _from_whole(whole, reader, training.rng())
    whole.fill_cold(loadings.reshape(len(loadings), 2 * WIDTH))

    histories = np.count_nonzero(data.whole)
    ignorance = max(1 - histories / _TRUSTED_USERS, 0.0)
    if ignorance:
        guess = _guess(
            data.features, np.column_stack([_rates(data, data.liked), _rates(data, data.reacted)])
        )
        loadings += ignorance / (1 + histories) * (guess - loadings)
    strength = _PRIOR_USERS + np.minimum(evidence, _MOST_PRIOR_USERS)
    refine(live, reader.read(live.reactions, live.rewards), loadings, strength, _noise(loadings))

    likes, judges = data.per_item(data.liked), histories + live.per_item()
    part = _part(loadings, reader, ignorance**2 * _doubt(likes, judges))
    rarity = 1 / (1 + data.per_item())
    cold = {name: data.features.category_means(rows, rarity) for name, rows in part.tables.items()}
    private = {USERS: users, WEIGHTS: weights, UNSCALED: loadings}
    return Part(part.tables, cold, part.constants, private)


def from_content(features: Features) -> Part:
    """What can be said of a catalogue before anyone has seen it."""
    none = np.zeros(len(features.years), np.float32)
    loadings = _guess(features, np.full((len(none), 2), _GUESSED_MEAN))
    return _part(loadings, Reader.fitted(np.zeros(0, np.uint8), np.zeros(0)), _doubt(none, none))


def kept_axes(loadings: Floats) -> Ints:
    """The axes up to the last that any item loads on, then the mean. Small data has only a few."""
    used = np.flatnonzero(loadings[:, :, :RANK].any(axis=(0, 1))).max(initial=0) + 1
    width = math.ceil((used + 1) / _LANES) * _LANES
    return np.append(np.arange(width - 1), RANK)


def _part(loadings: Floats, reader: Reader, doubt: Floats) -> Part:
    deviations = np.sqrt(_noise(loadings))
    loadings = loadings.take(kept_axes(loadings) if len(loadings) else np.arange(WIDTH), axis=2)
    tables = {
        LOADINGS: (loadings / deviations[:, None]).reshape(len(loadings), 2 * loadings.shape[2]),
        LIKING: loadings[:, 0].copy(),
        DOUBT: doubt[:, None].astype(np.float32),
    }
    readings = np.stack((reader.offsets, reader.slopes)) / deviations
    return Part(tables, constants={READINGS: readings})


def _noise(loadings: Floats) -> Floats:
    """(2,) each channel's variance. It follows the top items, so sparse data has less."""
    rates = np.sort(loadings[:, :, -1].clip(0, 0.5), axis=0)[-_SHOWN_ITEMS:]
    variance = (rates * (1 - rates)).sum(axis=0) / max(len(rates), 1)
    noise: Floats = np.maximum(_NOISE_SHARE * variance, _LEAST_NOISE, dtype=np.float32)
    return noise


def _doubt(likes: Floats, judges: Floats) -> Floats:
    """(items,) a generous standard error of each like rate, fading as the log fills with likes.

    A good item that was unlucky in its first showings is lost for good, so each is given many.
    """
    rates = np.minimum((likes + _PRIOR_USERS / 2) / (judges + _PRIOR_USERS), 0.5)
    errors = np.sqrt(rates * (1 - rates) / (judges + _PRIOR_USERS))
    progress = float(likes.sum()) / (_LIKES_PER_ITEM * min(max(len(likes), 200), HEAD))
    fading = 1 / (1 + progress**4)
    doubt: Floats = errors * (_OPTIMISM * fading if fading > 0.02 else 0.0)
    return doubt


def _from_whole(
    data: Interactions, reader: Reader, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats, Floats]:
    """Loadings (items, 2, WIDTH), users' tastes and weights, and how many judged each item."""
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
    axes, variances, shared = components(matrix, centre, weights, RANK, rng)
    spreads = np.sqrt(shared)
    rank = len(spreads)
    loadings[:, :, :rank] = (axes * spreads).reshape(size, 2, rank)
    loadings[:, :, -1] = (recent @ matrix).reshape(size, 2) / exposure[:, None]
    users[:, :rank] = (matrix @ axes - centre @ axes) * spreads / variances
    evidence = np.count_nonzero(counts) * exposure * (data.per_item() > 0)
    return loadings / _SCALE[:, None], users, shares, evidence


def _rates(data: Interactions, counted: Bools) -> Floats:
    """(items,) the share of an item's judges whose fact counts, shrunk to the typical item's."""
    shown, counts = data.per_item(), data.per_item(counted)
    judges = np.maximum(shown, np.count_nonzero(data.whole))
    # Averaged over items, not over facts, which are mostly about the best items.
    rates = counts[shown > 0] / judges[shown > 0]
    typical = float(rates.sum() + _PRIOR_USERS * _GUESSED_MEAN) / (len(rates) + _PRIOR_USERS)
    return (counts + _PRIOR_USERS * typical) / (judges + _PRIOR_USERS)


def _guess(features: Features, means: Floats) -> Floats:
    """(items, 2, WIDTH) users differ in how much they like, and in which categories."""
    guess = np.zeros((len(means), 2, WIDTH), np.float32)
    guess[:, :, 0] = _GUESSED_ACTIVITY
    guess[:, :, 1:-1] = _GUESSED_CONTENT * features.sketch(RANK - 1)[:, None]
    guess *= np.sqrt(means * (1 - means))[:, :, None]
    guess[:, :, -1] = means
    return guess
