"""Leans a list towards the categories that a user named, until their reactions say more."""

import numpy as np

from glowplug.contracts.arrays import Floats
from glowplug.policies.base import Question
from glowplug.policies.model import Model

# After this many facts, the lean is half as strong.
_FADING = 10


def favour(model: Model, question: Question, values: Floats) -> Floats:
    """Adds to the favourite categories' items a share of the range of the scores."""
    history = question.history
    if not history.favourites:
        return values
    members = np.zeros(len(model.item_ids), np.float32)
    members[model.catalogue.rows_in(history.favourites)] = 1
    lift = (0.6 * float(np.ptp(values)) or 1.0) * _FADING / (_FADING + len(history.rows))
    lifted: Floats = values + lift * question.candidates.take(members)
    return lifted
