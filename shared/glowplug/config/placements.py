"""Where a list goes, and how it behaves there."""

from collections.abc import Mapping
from typing import NamedTuple

from glowplug.contracts.list_rules import PlacementBody


class Placement(NamedTuple):
    rests: bool  # Items that it showed, or that were clicked or skipped, stay out for a while.
    silence_is_skip: bool  # Elsewhere, an item with no reaction may never have been on screen.


PLACEMENTS = {
    "feed": Placement(rests=True, silence_is_skip=True),
    "home": Placement(rests=False, silence_is_skip=False),
    "item": Placement(rests=False, silence_is_skip=False),
    "cart": Placement(rests=False, silence_is_skip=False),
}
_AS_STORED = {name: PlacementBody(base=name) for name in PLACEMENTS}


def placement_named(name: str, stored: Mapping[str, PlacementBody]) -> PlacementBody:
    found = _AS_STORED.get(name) or stored.get(name)
    if found is None:
        known = ", ".join([*PLACEMENTS, *sorted(stored)][:30])
        raise ValueError(f"`placement` must be one of {known}, not {name!r}")
    return found


def base_of(placement: PlacementBody) -> Placement:
    if placement.base not in PLACEMENTS:
        raise ValueError(f"`base` must be one of {', '.join(PLACEMENTS)}, not {placement.base!r}")
    return PLACEMENTS[placement.base]
