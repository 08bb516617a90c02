"""Learning from the system's own log, where a user's row is known only at the items shown.

Taking the other cells as zeros would teach the model that what it never shows is never liked.
This is factor analysis by expectation-maximisation on the shown cells alone, which is sound
however they were chosen, as long as the choice rested on the user's earlier reactions.
"""

import numpy as np

from glowplug.arrays import Floats, Ints
from glowplug.models.interactions import Interactions

_ROUNDS = 8
_NOISE = np.sqrt(np.array([0.15, 0.17], np.float32))
_MOST_USERS = 20_000
_MOST_FACTS = 2_000_000
_BLOCK = 2048


def refine(
    live: Interactions, readings: Floats, loadings: Floats, strength: Floats, users: Floats
) -> None:
    """Updates `loadings` (items, 2, width) and the live rows of `users` (users, width − 1).

    Each item is held to its first loadings as if by `strength` (items,) users.
    """
    who = _latest_users(live)
    if not len(who):
        return
    channels = [live.matrix(readings[:, channel])[who].T.tocsr() for channel in range(2)]
    shown = live.matrix(np.ones(len(readings), np.float32))[who].T.tocsr()
    rows = np.flatnonzero(np.diff(shown.indptr))
    width = loadings.shape[2]
    first, identity = loadings.copy(), np.eye(width, dtype=np.float32)
    for _ in range(_ROUNDS):
        tastes, moments = _expect(live, readings, loadings, who)
        for block in np.array_split(rows, -(-len(rows) // _BLOCK)):
            held = strength[block, None, None]
            grams = (shown[block] @ moments).reshape(-1, width, width) + held * identity
            sums = np.stack([channel[block] @ tastes for channel in channels], axis=2)
            loadings[block] = np.linalg.solve(grams, sums + held * first[block].mT).mT
    users[who] = tastes[:, :-1]


def _expect(
    live: Interactions, readings: Floats, loadings: Floats, who: Ints
) -> tuple[Floats, Floats]:
    """Each user's posterior mean of (taste, 1), and of its outer product, flattened."""
    width = loadings.shape[2]
    grams = np.empty((len(who), width, width), np.float32)
    scaled = loadings / _NOISE[:, None]
    for index, user in enumerate(who):
        facts = slice(live.starts[user], live.starts[user + 1])
        evidence = scaled[live.rows[facts]]
        evidence[:, :, -1] -= readings[facts] / _NOISE
        evidence = evidence.reshape(-1, width)
        grams[index] = evidence.T @ evidence
    covariances = np.linalg.inv(grams[:, :-1, :-1] + np.eye(width - 1, dtype=np.float32))
    tastes = np.ones((len(who), width), np.float32)
    tastes[:, :-1] = -(covariances @ grams[:, :-1, -1:])[:, :, 0]
    moments = np.multiply(tastes[:, :, None], tastes[:, None, :], out=grams)
    moments[:, :-1, :-1] += covariances
    return tastes, moments.reshape(len(who), -1)


def _latest_users(live: Interactions) -> Ints:
    """The most recently active users, as many as bound the time and memory that this takes."""
    counts, latest = live.per_user(), np.zeros(live.user_count)
    np.maximum.at(latest, live.users, live.times)
    order = np.argsort(-latest, kind="stable")
    order = order[counts[order] > 0][:_MOST_USERS]
    return np.sort(order[counts[order].cumsum() - counts[order] < _MOST_FACTS])
