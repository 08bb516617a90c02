"""What a placement of the app's own must keep to."""

from collections.abc import Mapping

from glowplug.config.placements import PLACEMENTS, base_of
from glowplug.contracts import limits, wire
from glowplug.contracts.list_rules import PlacementBody
from glowplug.policies import policy_type

_MOST_BYTES = 200_000  # It goes along with each request.


def check_name(name: str) -> None:
    if name in PLACEMENTS:
        raise ValueError(f"`name` {name!r} is built in; define another placement with it as `base`")
    if not 0 < len(name) <= limits.ID_LENGTH:
        raise ValueError(f"`name` must have 1 to {limits.ID_LENGTH} characters")


def check_placement(
    name: str, placement: PlacementBody, stored: Mapping[str, PlacementBody]
) -> None:
    check_name(name)
    base_of(placement)
    policy_type(placement.policy or "default")
    if name not in stored and len(stored) >= limits.PLACEMENTS:
        raise ValueError(f"`name` is new, and there are {limits.PLACEMENTS:,} placements already")
    if len(wire.encode(placement)) > _MOST_BYTES:
        raise ValueError(f"the placement is larger than {_MOST_BYTES:,} bytes")
