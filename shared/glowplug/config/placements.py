"""Where a list goes, and how it behaves there."""

from typing import NamedTuple


class Placement(NamedTuple):
    rests: bool  # Items that it showed, or that were clicked or skipped, stay out for a while.
    silence_is_skip: bool  # Elsewhere, an item with no reaction may never have been on screen.


PLACEMENTS = {
    "feed": Placement(rests=True, silence_is_skip=True),
    "home": Placement(rests=False, silence_is_skip=False),
    "item": Placement(rests=False, silence_is_skip=False),
    "cart": Placement(rests=False, silence_is_skip=False),
}


def placement_named(name: str) -> Placement:
    if name not in PLACEMENTS:
        raise ValueError(f"`placement` must be one of {', '.join(PLACEMENTS)}, not {name!r}")
    return PLACEMENTS[name]
