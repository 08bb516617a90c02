"""Names for the array types that the library passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Records = NDArray[np.void]

# Compiled code that reads the signals takes exactly these.
Rows = NDArray[np.int32]
Doubles = NDArray[np.float64]

NO_ROWS: Ints = np.empty(0, np.intp)
