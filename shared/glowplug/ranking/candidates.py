"""Which of the eligible items are worth scoring, for a policy that scores them directly."""

from collections.abc import Iterable

import numpy as np

from glowplug.contracts.arrays import Bools, Ints
from glowplug.policies.base import Candidates, History
from glowplug.policies.model import Model
from glowplug.policies.trained import HEAD

_LIKES_WITH_NEIGHBOURS = 8
_FROM_THE_TAIL = 256


def shortlist(
    model: Model, eligible: Bools, liked: Ints, history: History, wanted: Iterable[Bools], seed: int
) -> Candidates:
    """Cuts a large catalogue down, so that a decision costs the same whatever its size.

    What stays is the most popular items, and from the tail those that this user has a lead to.
    """
    leads = [model.neighbours.take(liked[-_LIKES_WITH_NEIGHBOURS:], axis=0).ravel()]
    leads += [model.catalogue.rows_in([name])[:_FROM_THE_TAIL] for name in history.favourites]
    leads += [HEAD + np.flatnonzero((mask & eligible)[HEAD:])[:_FROM_THE_TAIL] for mask in wanted]
    if not model.popularity[HEAD - 1]:  # The head's end is no better known than the tail.
        start = hash((seed, HEAD)) % (len(eligible) - HEAD)
        leads.append(HEAD + np.arange(start, start + _FROM_THE_TAIL) % (len(eligible) - HEAD))
    led_to = np.concatenate(leads) if len(leads) > 1 else leads[0]
    if np.count_nonzero(eligible[:HEAD]) < HEAD // 2:
        return Candidates(0, np.union1d(np.flatnonzero(eligible)[:HEAD], led_to))
    beyond = dict.fromkeys(led_to[led_to >= HEAD].tolist())
    return Candidates(HEAD, np.fromiter(beyond, np.intp, len(beyond)))
