"""Trains the embedding network to tell, from a short simulated history, what else a user likes."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from glowplug.contracts.arrays import Floats, Ints
from glowplug.policies.interactions import KIND, KINDS
from glowplug.policies.network import layers
from glowplug.policies.network.layers import WIDTH, Network
from glowplug.policies.parts import Part, Training
from glowplug.policies.taste import prior

_HEAD = 512  # Embeddings are trained for these items. The rest keep those that they start with.
_MOST_USERS = 10_000
_UNITS = 96
_BATCH = 128
_MOST_STEPS = 1200
_STEPS_PER_USER = 1.0
_LONGEST_HISTORY = 40
_LEARNING_RATE = 3e-3
_EMBEDDING_RATE = 0.1  # As a share of the learning rate.
_DROPOUT = 0.5
_BORROWED = 0.1  # The share of a history's reactions that are taken from other users.


def fit(training: Training) -> Part:
    data, rng = training.data, training.rng()
    part = training.part(prior.fit)
    net = _untrained(part.private[prior.UNSCALED][:, 0], rng)
    who = rng.permutation(np.flatnonzero(data.per_user()))[:_MOST_USERS]
    if len(who):
        # Kind −1 marks a cell of a live user's row that was never shown.
        kinds = data.matrix((1 + KIND).astype(np.float32)[data.reactions])[who][:, :_HEAD]
        kinds = np.maximum(kinds.toarray(), data.whole[who, None]).astype(np.int8) - 1
        _descend(net, kinds, part.tables[prior.LIKING][:_HEAD, -1].clip(1e-3) ** 2, rng)
    tables = {layers.INPUTS: net.inputs, layers.OUTPUTS: net.outputs}
    cold = {name: data.fill_cold(table) for name, table in tables.items()}
    return Part(tables, cold, {layers.HIDDEN: net.hidden, layers.READOUT: net.readout})


def _untrained(liking: Floats, rng: np.random.Generator) -> Network:
    """Starts from the items' principal components, and from a readout that ranks by like rate."""
    loadings, rates = liking[:, : WIDTH - 2], liking[:, -1:].clip(0.002, 0.9)
    odds, ones = np.log(rates / (1 - rates)), np.ones_like(rates)
    inputs = np.hstack((12 * loadings, 2 * rates, ones / 2))
    outputs = np.hstack((loadings / (rates * (1 - rates)) ** 0.6, odds / 4, ones))
    pooled = KINDS * WIDTH + 1
    hidden = rng.normal(0, pooled**-0.5, (pooled, _UNITS)).astype(np.float32)
    readout = np.zeros((_UNITS + pooled, WIDTH), np.float32)
    readout[-1, -2] = 4
    return Network(inputs, outputs, hidden, readout)


def _descend(net: Network, kinds: Ints, appeal: Floats, rng: np.random.Generator) -> None:
    """Minimises the log loss of likes outside each history. `kinds` is (users, head)."""
    users, head = kinds.shape
    steps = min(int(_STEPS_PER_USER * users), _MOST_STEPS)
    outputs = net.outputs[:head]
    optimisers = [_Adam(net.hidden), _Adam(net.readout), _Adam(outputs, _EMBEDDING_RATE)]
    for step in range(steps):
        truth = kinds[rng.integers(users, size=_BATCH)]
        length = rng.integers(min(_LONGEST_HISTORY, head // 2) + 1)
        # Like a real list, a history favours the most liked items.
        waits = rng.standard_exponential(truth.shape, np.float32) / appeal + 1e9 * (truth < 0)
        rows = np.argpartition(waits, length, axis=1)[:, :length]
        seen = np.take_along_axis(truth, rows, axis=1)
        borrowed = kinds[rng.integers(users, size=rows.shape), rows]
        seen = np.where(rng.random(rows.shape) < _BORROWED, borrowed, seen)
        kept = (rng.random((_BATCH, _UNITS)) > _DROPOUT) / np.float32(1 - _DROPOUT)

        pooled, last, embedded = net.forward(rows, seen, kept)
        errors = (expit(embedded @ outputs.T) - (truth == KINDS - 1)) * (truth >= 0)
        np.put_along_axis(errors, rows, 0, axis=1)
        to_embedded = errors @ outputs
        to_hidden = to_embedded @ net.readout[:_UNITS].T * (last[:, :_UNITS] > 0) * kept
        gradients = (pooled.T @ to_hidden, last.T @ to_embedded, errors.T @ embedded)
        for optimiser, gradient in zip(optimisers, gradients, strict=True):
            optimiser.step(gradient, _LEARNING_RATE * min(1.0, 2 * (1 - step / steps)))


@dataclass
class _Adam:
    """Kingma and Ba (2015), updating `weights` in place."""

    weights: Floats
    pace: float = 1.0
    mean: Floats | float = 0.0
    square: Floats | float = 0.0
    steps: int = 0

    def step(self, gradient: Floats, rate: float) -> None:
        self.steps += 1
        self.mean = 0.9 * self.mean + 0.1 * gradient
        self.square = 0.99 * self.square + 0.01 * gradient * gradient
        spread = np.sqrt(self.square / (1 - 0.99**self.steps)) + 1e-6
        self.weights -= rate * self.pace / (1 - 0.9**self.steps) * self.mean / spread
