"""The linear algebra that the models share."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dposv

from glowplug.contracts.arrays import Floats, Ints


def ridge(inputs: Floats, targets: Floats, penalty: Floats) -> Floats:
    """(n, d), (n,), (d, d) -> the w that minimises |inputs w − targets|² + wᵀ penalty w."""
    weights: Floats = dposv(inputs.T.dot(inputs) + penalty, targets.dot(inputs))[1]
    return weights.astype(np.float32)


def entries(matrix: sparse.csr_array) -> Iterator[tuple[Ints, Floats]]:
    """Each row's columns and values."""
    for start, stop in pairwise(matrix.indptr.tolist()):
        yield matrix.indices[start:stop], matrix.data[start:stop]


def stacked(vectors: Iterator[Floats], width: int) -> Floats:
    return np.fromiter(vectors, np.dtype((np.float32, (width,))))
