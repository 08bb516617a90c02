"""Learning from the system's own log, where a user's row is known only at the items shown.

Taking the other cells as zeros would teach the model that what it never shows is never liked.
This is factor analysis by expectation-maximisation on the shown cells alone, which is sound
however they were chosen, as long as the choice rested on the user's earlier reactions.
"""

import numpy as np
from scipy import sparse

from glowplug.contracts.arrays import Floats, Ints
from glowplug.policies.interactions import Interactions

_ROUNDS = 12
_RANK = 15  # Twenty facts about a user cannot teach the finer components, which stay as they are.
_STIFFNESS = (
    20.0  # Each component is held to its first value by this many more users than the last.
)
_MOST_USERS = 100_000
_MOST_FACTS = 10_000_000


def refine(
    live: Interactions, readings: Floats, loadings: Floats, strength: Floats, noise: Floats
) -> None:
    """Updates `loadings` (items, 2, width) to fit the `readings` (facts, 2).

    Each item is held to its first loadings as if by `strength` (items,) users.
    """
    who, rows = _latest_users(live), np.flatnonzero(live.per_item())
    if not len(who):
        return
    shown, *channels = (
        live.matrix(values)[who][:, rows] for values in (np.ones(len(readings), bool), *readings.T)
    )
    cells = np.ix_(rows, np.arange(2), np.r_[:_RANK, -1])
    first = fitted = loadings[cells]  # (rows, 2, _RANK + 1)
    held = strength[rows, None] + np.float32(_STIFFNESS) * np.r_[1 : _RANK + 1, 0].astype(
        np.float32
    )
    diagonal = np.arange(_RANK + 1)
    for _ in range(_ROUNDS):
        tastes, moments = _expect(shown, channels, fitted, noise)
        grams = _sum_squares(shown.T, moments)
        grams[:, diagonal, diagonal] += held
        sums = np.stack([channel.T @ tastes for channel in channels], axis=1)
        fitted = np.linalg.solve(grams, (sums + held[:, None] * first).mT).mT
    loadings[cells] = fitted


def _expect(
    shown: sparse.csr_array, channels: list[sparse.csr_array], loadings: Floats, noise: Floats
) -> tuple[Floats, Floats]:
    """Each user's posterior mean of (taste, 1), and of its outer product with itself."""
    weighted = loadings / noise[:, None]
    grams = _sum_squares(shown, weighted.mT @ loadings)
    pulls = channels[0] @ weighted[:, 0] + channels[1] @ weighted[:, 1] - grams[:, -1]
    covariances = np.linalg.inv(grams[:, :-1, :-1] + np.eye(_RANK, dtype=np.float32))
    tastes = np.ones_like(pulls)
    tastes[:, :-1] = (covariances @ pulls[:, :-1, None])[:, :, 0]
    moments = np.multiply(tastes[:, :, None], tastes[:, None, :], out=grams)
    moments[:, :-1, :-1] += covariances
    return tastes, moments


def _sum_squares(members: sparse.sparray, squares: Floats) -> Floats:
    """(groups, n), (n, d, d) -> (groups, d, d): the sum of each group's members' matrices."""
    sums: Floats = members @ squares.reshape(len(squares), -1)
    return sums.reshape(-1, *squares.shape[1:])


def _latest_users(live: Interactions) -> Ints:
    """The most recently active users, as many as bound the time and memory that this takes."""
    counts, latest = live.per_user(), np.zeros(live.user_count)
    np.maximum.at(latest, live.users, live.times)
    order = np.argsort(-latest, kind="stable")
    order = order[counts[order] > 0][:_MOST_USERS]
    return np.sort(order[counts[order].cumsum() - counts[order] < _MOST_FACTS])
