"""How many distinct items each policy showed, and how often it pulled each bandit arm.

Counts of distinct items do not add up, since replicas see the same items. So each item is hashed
to a slot and a point in [0, 1), and each slot keeps its lowest point. Sketches like that merge by
taking minimums, and the count is SLOTS × the slots in use / the sum of the points. That is the
maximum-likelihood count, with a standard error of at most 1 / √SLOTS, about 6%.
"""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b

import msgspec

SLOTS = 256

_POINTS = 2**32


class Coverage(msgspec.Struct, array_like=True, gc=False):
    """What one policy chose within one slice of time. It names no user."""

    slice_end: float
    source: str
    policy: str
    pulls: dict[str, int] = {}  # By arm.
    lowest: list[int] = msgspec.field(default_factory=lambda: [_POINTS] * SLOTS)

    def with_choices(self, item_ids: Iterable[str], arms: Iterable[str]) -> Coverage:
        """A new one, because the metrics thread may be reading this one."""
        lowest, pulls = self.lowest.copy(), Counter(self.pulls)
        for slot, point in map(_place, item_ids):
            if point < lowest[slot]:
                lowest[slot] = point
        pulls.update(filter(None, arms))
        return Coverage(self.slice_end, self.source, self.policy, dict(pulls), lowest)


def merged_sketch(coverages: Iterable[Coverage]) -> list[float]:
    """Each slot's lowest point, which is 1 if no item fell in it."""
    return [min(points) / _POINTS for points in zip(*(s.lowest for s in coverages), strict=True)]


@lru_cache(maxsize=2**15)
def _place(item_id: str) -> tuple[int, int]:
    point, slot = divmod(int.from_bytes(blake2b(item_id.encode(), digest_size=8).digest()), SLOTS)
    return slot, point % _POINTS
