"""Compiles the few loops that a decision spends its time in.

On arrays this small, each numpy call costs more than its arithmetic, and one loop replaces a dozen.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from typing import Any

# Lets sums be vectorised. Infinities keep their meaning.
_ARITHMETIC = {"reassoc", "contract", "arcp", "nsz"}


def compiled[**Parameters, Result](
    function: Callable[Parameters, Result],
) -> Callable[Parameters, Result]:
    """`numba.njit`, put off until the first call, since importing numba takes half a second.

    Each new mix of array types is compiled afresh. The machine code is cached on disk until the
    function's own file changes, so touch that file after changing a constant that it imports.
    """

    @cache
    def machine_code() -> Any:
        import numba

        dispatcher = numba.njit(fastmath=_ARITHMETIC, error_model="numpy")(function)
        with suppress(RuntimeError):  # Nowhere is writable, so each process compiles for itself.
            dispatcher.enable_caching()
        return dispatcher

    @wraps(function)
    def call(*arguments: Any) -> Any:
        return machine_code()(*arguments)

    return call  # type: ignore[return-value]
