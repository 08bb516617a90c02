"""Reads cells that hold several names, such as an item's categories."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

import msgspec

_NO_CATEGORY = ("", "unknown", "(no genres listed)")
_QUOTED = r"""(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")"""
_OF_STRINGS = re.compile(rf"[\[({{]\s*(?:{_QUOTED}[\s,]*)*[\])}}]")  # Python's, and numpy's.
_OF_OBJECTS = re.compile(rf"""['"]name['"]: ?({_QUOTED})""")
_OF_WORDS = re.compile(r"\[[^][]*\]|\{[^{}]*\}")  # Spark's, and PostgreSQL's.
_WORD = re.compile(r'\s*(?:"([^"]*)"|([^,]+))')


def bracketed(cell: str) -> list[str] | None:
    """The names in a cell that some program wrote from a list."""
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(cell, type=list[str])
    with suppress(SyntaxError, ValueError):
        if _OF_STRINGS.fullmatch(cell):
            return list(map(ast.literal_eval, re.findall(_QUOTED, cell)))
        if cell.startswith("[{"):
            return list(map(ast.literal_eval, _OF_OBJECTS.findall(cell)))
    if _OF_WORDS.fullmatch(cell):
        return [quoted or bare.strip() for quoted, bare in _WORD.findall(cell[1:-1])]
    return None


def categories_by_cell(cells: Iterable[str], are_words: bool) -> dict[str, list[str]]:
    """A comma separates only if one of its parts is a category by itself in some other row."""
    listed, unsure = {}, {}
    for cell in cells:
        if (names := bracketed(cell)) is None:
            names = (
                cell.split() if are_words else [name.strip() for name in re.split(r"[|;]", cell)]
            )
            if len(names) == 1 and "," in cell:
                unsure[cell] = [name.strip() for name in cell.split(",")]
        listed[cell] = names
    holders = defaultdict(list)
    for cell, parts in unsure.items():
        for part in filter(None, parts):
            holders[part].append(cell)
    alone = list({name for cell, names in listed.items() if cell not in unsure for name in names})
    while alone:
        for cell in holders.pop(alone.pop(), ()):
            listed[cell] = unsure[cell]
            alone += (part for part in unsure[cell] if part in holders)
    return {
        cell: [name for name in dict.fromkeys(map(str.strip, names)) if name not in _NO_CATEGORY]
        for cell, names in listed.items()
    }
