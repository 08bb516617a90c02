"""An array that grows at its end without being copied each time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_LEAST_ROOM = 1024


class Column:
    """`values` is a view of a buffer twice its size. Untouched pages of that take no memory."""

    def __init__(self, values: NDArray[Any]) -> None:
        self.values = values
        self._move(len(values))

    def resize(self, length: int) -> None:
        """Makes it longer, with zeros."""
        if length > len(self._buffer):
            self._move(length)
        self.values = self._buffer[:length]

    def _move(self, length: int) -> None:
        values = self.values
        self._buffer = np.zeros((2 * length + _LEAST_ROOM, *values.shape[1:]), values.dtype)
        self._buffer[: len(values)] = values
        self.values = self._buffer[: len(values)]
