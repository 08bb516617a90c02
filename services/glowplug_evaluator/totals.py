"""Running sums, some of which count only while they are inside the rolling window."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

SLICES = 12
ALL_TIME = math.inf

# A metric's name and then its label values.
Series = tuple[str | int, ...]
Sums = dict[Series, float]


@dataclass(frozen=True)
class Window:
    """Moves on a slice at a time. A slice is known by its end, so the length may be changed."""

    seconds: float

    @cached_property
    def slice_seconds(self) -> float:
        return self.seconds / SLICES

    def slice_of(self, time: float) -> float:
        return (time // self.slice_seconds + 1) * self.slice_seconds

    def holds(self, slice_end: float, now: float) -> bool:
        return slice_end > now - self.seconds


class Totals(defaultdict[float, Sums]):
    """Sums by the slice in which they arose, or under ALL_TIME."""

    def __init__(self) -> None:
        super().__init__(lambda: defaultdict(float))
        self.expired_up_to = -math.inf  # Sums for slices up to here need not be kept right.

    def expire(self, window: Window, now: float) -> None:
        self.expired_up_to = now - window.seconds
        for slice_end in [end for end in self if not window.holds(end, now)]:
            del self[slice_end]
