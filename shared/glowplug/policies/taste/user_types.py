"""Types of user: small groups with like tastes, and how likely each is to react in each way.

A Gaussian takes tastes to vary smoothly. Real users come in clumps, and weighing the clumps by
how well they explain a history is the better guess in the first few turns.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from glowplug.config.compiled import compiled
from glowplug.contracts.arrays import Floats, Ints
from glowplug.policies.interactions import KIND, KINDS
from glowplug.policies.model import Model
from glowplug.policies.parts import Part, Training
from glowplug.policies.taste import prior

# (head × KINDS + 1, types) tempered log likelihoods. Items past the head get the last row: zeros.
EVIDENCE = "types.evidence"
PRIOR = "types.prior"  # (types,) log shares
TASTES = "types.tastes"  # (types, kept) each type's taste on the kept axes, then 1

_MOST_TYPES = 256
_FEWEST_MEMBERS = 3  # No type is one user's own row, or a pair's.
_FEWEST_TYPES = 16
_HEAD = 1024
_SPLITTING_RANK = 24
_TEMPERING = 0.7
_TOWARDS_EVERYONE = 0.1
_LEAST_CHANCE = 0.025  # As a share of the most popular item's.
_NEGLIGIBLE_ODDS = 16  # In logs: below what a float32 sum would notice.
_SHARE = 0.5


@dataclass(frozen=True)
class Types:
    evidence: Floats
    prior: Floats
    tastes: Floats

    @classmethod
    def of(cls, model: Model) -> Self | None:
        """None if there were too few users to have types."""
        if PRIOR not in model.constants:
            return None
        return cls(*(model.constants[name] for name in (EVIDENCE, PRIOR, TASTES)))

    def blend_into(self, taste: Floats, rows: Ints, reactions: Ints) -> None:
        """Moves a taste part of the way to that of the types, weighed by how well each fits."""
        _blend(taste, rows, reactions, self.evidence, self.prior, self.tastes)


@compiled
def _blend(
    taste: Floats, rows: Ints, reactions: Ints, evidence: Floats, prior: Floats, centres: Floats
) -> None:
    odds = prior.copy()
    for fact, row in enumerate(rows):
        cell = min(row * KINDS + KIND[reactions[fact]], len(evidence) - 1)
        for group in range(len(odds)):
            odds[group] += evidence[cell, group]
    best = odds.max()
    for group in range(len(odds)):
        odds[group] = np.exp(odds[group] - best) if odds[group] > best - _NEGLIGIBLE_ODDS else 0
    typical = np.dot(odds, centres)
    for axis in range(len(taste)):
        taste[axis] += _SHARE * (typical[axis] / typical[-1] - taste[axis])


def fit(training: Training) -> Part:
    part = training.part(prior.fit)
    users, weights = part.private[prior.USERS], part.private[prior.WEIGHTS]
    users, weights = users[weights > 0], weights[weights > 0]
    # Types come from whole histories, and mislead once live users have reshaped the tastes.
    if 2 * len(users) < training.data.user_count:
        return Part()
    loadings = part.private[prior.UNSCALED][:_HEAD]
    spreads = np.linalg.norm(loadings[:, 0, :_SPLITTING_RANK], axis=0)
    groups = _halve(users[:, :_SPLITTING_RANK] * spreads)
    if len(groups) < _FEWEST_TYPES:
        return Part()
    centres = np.array([users[group].mean(axis=0) for group in groups])
    centres = np.column_stack((centres, np.ones(len(groups), np.float32)))

    smoothed = centres.copy()
    smoothed[:, :-1] *= 1 - _TOWARDS_EVERYONE
    liked, reacted = (loadings @ smoothed.T).transpose(1, 0, 2)
    least = _LEAST_CHANCE * loadings[:, 1, -1].max(initial=1e-3)
    liked = liked.clip(least, 1)
    chances = np.stack((1 - reacted, reacted - liked, liked), axis=1).clip(least, 1)
    evidence = _TEMPERING * np.log(chances / chances.sum(axis=1, keepdims=True))
    constants = {
        EVIDENCE: np.pad(evidence.reshape(-1, len(groups)), ((0, 1), (0, 0))),
        PRIOR: np.log([weights[group].sum() for group in groups]),
        TASTES: centres.take(prior.kept_axes(part.private[prior.UNSCALED]), axis=1),
    }
    return Part(constants={name: array.astype(np.float32) for name, array in constants.items()})


def _halve(points: Floats) -> list[Ints]:
    """Groups of equal size, from cutting each in two across its longest axis, again and again."""
    groups: list[Ints] = [np.arange(len(points))]
    while len(groups) < _MOST_TYPES and min(map(len, groups)) >= 2 * _FEWEST_MEMBERS:
        halves = []
        for group in groups:
            centred = points[group] - points[group].mean(axis=0)
            longest = np.linalg.eigh(centred.T @ centred).eigenvectors[:, -1]
            halves += np.array_split(group[np.argsort(centred @ longest, kind="stable")], 2)
        groups = halves
    return groups
