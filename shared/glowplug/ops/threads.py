"""Keeps the processes' BLAS threads from crowding each other out."""

import os

_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def blas_environment(threads: int) -> dict[str, str]:
    """Our environment, with this limit unless it sets one. BLAS reads it when numpy is imported."""
    return dict.fromkeys(_VARIABLES, str(threads)) | dict(os.environ)
