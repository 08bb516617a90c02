"""How much each past user says about the next one, and which items they could have met."""

import numpy as np

from glowplug.contracts.arrays import Floats, Ints
from glowplug.policies.interactions import Interactions

# As shares of all users, in order of arrival.
_HALF_LIVES = (np.inf, 0.8, 0.4, 0.2, 0.1, 0.05)
_FEWEST_EFFECTIVE_USERS = 60
_VALIDATION_CUTS = (0.7, 0.8, 0.9)
# An item is judged as if at least this share of users could have met it.
_LEAST_EXPOSURE = 0.1


class Timeline:
    """The users' order of arrival. Users with no times count as equally old."""

    def __init__(self, data: Interactions) -> None:
        self._data = data
        present = data.per_user() > 0
        times = np.where(data.times > 0, data.times, np.inf)
        arrived = _earliest(times, data.users, data.user_count)
        arrived[np.isinf(arrived)] = 0
        self._left = -_earliest(-data.times, data.users, data.user_count)
        self._left[arrived == 0] = np.inf
        self._released = _earliest(times, data.rows, data.shape[1])
        self._present = present
        earlier = np.searchsorted(np.sort(arrived[present]), arrived)
        self._places = earlier / max(int(present.sum()), 1)

    def weights(self, half_life: float, until: float = 1.0) -> Floats:
        """(users,) summing to 1, over those who arrived before the share `until`."""
        weights = 2 ** (self._places / half_life) * (self._present & (self._places < until))
        normalised: Floats = weights / max(weights.sum(), 1e-9)
        return normalised.astype(np.float32)

    def exposure(self, weights: Floats) -> Floats:
        """(items,) the weight of the users who were still active when each item first appeared."""
        order = np.argsort(self._left, kind="stable")
        gone = np.concatenate(([0], weights[order].cumsum()))
        released = np.where(np.isinf(self._released), 0, self._released)
        exposed: Floats = 1 - gone[np.searchsorted(self._left[order], released)]
        return ((exposed + _LEAST_EXPOSURE) / (1 + _LEAST_EXPOSURE)).astype(np.float32)

    def best_half_life(self) -> float:
        """The one under which earlier users best foretell what share of the next like each item."""
        users = np.count_nonzero(self._present)
        likes = self._data.matrix(self._data.liked)
        # A half-life of h users weighs about as much as 3h users would.
        choices = [life for life in _HALF_LIVES if 3 * life * users >= _FEWEST_EFFECTIVE_USERS]
        errors = np.zeros(len(choices))
        for cut in _VALIDATION_CUTS:
            following = self._present & (self._places >= cut) & (self._places < cut + 0.1)
            if not following.any():
                return np.inf
            actual = following.astype(np.float32) @ likes
            for index, life in enumerate(choices):
                weights = self.weights(life, until=cut)
                expected = weights @ likes / self.exposure(weights)
                errors[index] -= expected @ actual / max(np.linalg.norm(expected), 1e-9)
        return choices[int(errors.argmin())]


def _earliest(times: Floats, groups: Ints, count: int) -> Floats:
    earliest = np.full(count, np.inf)
    np.minimum.at(earliest, groups, times)
    return earliest
