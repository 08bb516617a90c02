"""The first stage: which items may be shown, and which of those are worth scoring."""

import numpy as np

from glowplug.arrays import Bools, Ints
from glowplug.events import RequestBody
from glowplug.models.model import HEAD
from glowplug.policies.base import Candidates
from glowplug.ranking.shelf import NO_ROWS, Shelf

_LIKES_WITH_NEIGHBOURS = 8


def eligible_rows(shelf: Shelf, request: RequestBody) -> Bools:
    """(rows,) the catalogue, less whatever the request rules out."""
    eligible = shelf.servable.copy()
    if request.candidates is not None:
        eligible &= _mask(shelf.known_rows(request.candidates), len(eligible))
    if request.categories:
        eligible &= _mask(shelf.rows_in(request.categories), len(eligible))
    if request.exclude:
        eligible[shelf.known_rows(request.exclude)] = False
    return eligible


def shortlist(
    shelf: Shelf, request: RequestBody, eligible: Bools, liked: Ints, prunes: bool
) -> tuple[Candidates, Bools]:
    """The rows to score, and which of them are eligible.

    A large catalogue is cut to its most popular items and the neighbours of the latest likes, so
    that a decision costs the same whatever the catalogue's size.
    """
    if request.candidates is not None:
        candidates = Candidates(0, np.flatnonzero(eligible))
    elif len(eligible) <= HEAD or not prunes:
        return Candidates(len(eligible), NO_ROWS), eligible
    else:
        near = shelf.model.neighbours.take(liked[-_LIKES_WITH_NEIGHBOURS:], axis=0)
        if np.count_nonzero(eligible[:HEAD]) >= HEAD // 2:
            beyond = dict.fromkeys(near[near >= HEAD].tolist())
            candidates = Candidates(HEAD, np.fromiter(beyond, np.intp, len(beyond)))
        else:
            candidates = Candidates(0, np.union1d(np.flatnonzero(eligible)[:HEAD], near))
    return candidates, candidates.take(eligible)


def _mask(rows: Ints, size: int) -> Bools:
    mask = np.zeros(size, bool)
    mask[rows] = True
    return mask
