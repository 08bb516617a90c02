"""Compiles the loops that a decision spends its time in.

On arrays this small, each numpy call costs more than its arithmetic, and one loop replaces a dozen.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Literal
from zlib import crc32

import numba

# Lets sums be vectorised. Infinities keep their meaning.
_ARITHMETIC = {"reassoc", "contract", "arcp", "nsz"}
_LIBRARY = Path(__file__).parents[1]
_IMPORT = re.compile(r"^from glowplug\.([\w.]+) import \(?\s*(\w+)", re.MULTILINE)


def compiled[Function: Callable[..., object]](function: Function) -> Function:
    """`numba.njit`. It checks no bounds, and compiles afresh for each new mix of array types."""
    return _cached(function, inline="never")


def inlined[Function: Callable[..., object]](function: Function) -> Function:
    return _cached(function, inline="always")


def _cached[Function: Callable[..., object]](
    function: Function, inline: Literal["never", "always"]
) -> Function:
    """numba sees a change only in the function's own file, so its imports choose the folder."""
    dispatcher: Any = numba.njit(fastmath=_ARITHMETIC, error_model="numpy", inline=inline)(function)
    config: Any = numba.config
    usual = config.CACHE_DIR
    version = _fingerprint(Path(function.__code__.co_filename))
    config.CACHE_DIR = str(Path(usual or _LIBRARY / "__pycache__", f"{version:08x}"))
    try:
        with suppress(RuntimeError):  # Nowhere is writable, so each process compiles for itself.
            dispatcher.enable_caching()
    finally:
        config.CACHE_DIR = usual
    machine_code: Function = dispatcher
    return machine_code


@cache
def _fingerprint(file: Path) -> int:
    source = file.read_text(encoding="utf-8")
    modules = (
        path for module, name in _IMPORT.findall(source) for path in (module, f"{module}.{name}")
    )
    imported = (_LIBRARY / f"{module.replace('.', '/')}.py" for module in modules)
    versions = [_fingerprint(other) for other in imported if other.exists()]
    return crc32(f"{source}{versions}".encode())
