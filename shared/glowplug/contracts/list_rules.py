"""The rules that shape a list, on a request or stored as a placement."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from glowplug.contracts import limits
from glowplug.contracts.fields import Name
from glowplug.contracts.filters import Filter, parse_filter


class _Matching(msgspec.Struct, kw_only=True, forbid_unknown_fields=True, gc=False):
    filter: Filter

    def __post_init__(self) -> None:
        parse_filter(self.filter)


class Boost(_Matching, kw_only=True):
    """Multiplies the odds of the matching items."""

    by: Annotated[float, Meta(ge=1 / limits.BOOST, le=limits.BOOST)]


class Promotion(_Matching, kw_only=True):
    """Keeps this many places for the best matching items."""

    count: Annotated[int, Meta(ge=1, le=limits.LIST_LENGTH)]


Boosts = Annotated[list[Boost], Meta(max_length=limits.RULES_OF_A_KIND)]
Promotions = Annotated[list[Promotion], Meta(max_length=limits.RULES_OF_A_KIND)]


class ListRules(
    msgspec.Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True, gc=False
):
    policy: Name | None = None
    filter: Filter | None = None
    boost: Boosts | None = None
    promote: Promotions | None = None
    repeats: bool | None = None
    distinct_by: Name | None = None
    diversity: Annotated[float, Meta(ge=0, le=1)] | None = None
    category_share: Annotated[float, Meta(gt=0, le=1)] | None = None

    def __post_init__(self) -> None:
        parse_filter(self.filter or {})


class PlacementBody(ListRules, kw_only=True):
    """A placement of the app's own: a built-in one, with rules."""

    base: Annotated[Name, Meta(description="feed, home, item or cart.")]


class PlacementRecord(PlacementBody, kw_only=True):
    """A record of the placements topic, keyed by the placement's name."""

    v: Literal[1]
