"""Settles the scale that a file's ratings are on."""

from collections.abc import Callable

import polars as pl

from glowplug.contracts.errors import GlowplugError
from glowplug.contracts.reactions import Scale
from glowplug.datasets.table import Table, note

STARS = Scale(1, 5)
HALF_STARS = Scale(0.5, 5)

_COMMON_SCALES = (
    ("0 or 1", Scale(0, 1), 1.0),
    ("stars", STARS, 1.0),
    ("half stars", HALF_STARS, 0.5),
)
_UNRATED = (-1.0, 0.0)
_MOST_KEPT = 100


class RatingScale:
    """The one that was given, or else the deployment's, or else a common one that fits."""

    def __init__(
        self, name: str, given: Scale | None, deployed: Callable[[], Scale | None]
    ) -> None:
        self._name, self._scale, self._deployed = name, given, deployed
        self._is_deployed = False
        self._seen = pl.Series(dtype=pl.Float64)

    def check(self, table: Table, ratings: pl.Series) -> None:
        if not len(distinct := ratings.filter(table.kept).drop_nulls().unique()):
            return
        if not (self._scale or len(self._seen)):
            self._scale = self._deployed()
            if self._scale:
                self._is_deployed = True
                note(f"{self._name}: reading the ratings on this deployment's scale, {self._scale}")
        seen = self._seen.append(distinct).unique().sort()
        self._seen = seen.head(_MOST_KEPT).append(seen.tail(1))
        if scale := self._scale:
            whose = "this deployment's scale," if self._is_deployed else "the scale"
            outside = f"the rating {{}} is outside {whose} {scale}"
            for marker in (marker for marker in _UNRATED if scale.low > 0):
                table.refuse("rating", ratings == marker, f"{outside}; {_as_views([marker])}")
            advice = "--scale LOW:HIGH gives another" + ", for live ratings too" * self._is_deployed
            table.refuse(
                "rating", ~ratings.is_between(scale.low, scale.high), f"{outside}; {advice}"
            )

    def settle(self) -> Scale:
        if self._scale or not len(self._seen):
            return self._scale or Scale()
        ratings: list[float] = self._seen.to_list()
        lowest, highest = ratings[0], ratings[-1]
        for description, scale, step in _COMMON_SCALES:
            on_steps = all(rating % step == 0 for rating in ratings)
            if on_steps and lowest >= scale.low and highest == scale.high:
                note(
                    f"{self._name}: reading the ratings as {description}; "
                    f"if not, change --scale {scale}"
                )
                return scale
        span = f"{self._name}: the ratings run from {lowest:g} to {highest:g}"
        markers = [marker for marker in _UNRATED if marker in ratings]
        true = [rating for rating in ratings if rating not in markers]
        if markers and true and true[0] >= HALF_STARS.low and highest > 1:
            raise GlowplugError(
                f"{span}, and {_as_views(markers)} --scale {min(true[0], 1):g}:{highest:g}; "
                "if not, give the scale as --scale LOW:HIGH"
            )
        raise GlowplugError(
            f"{span}, which does not settle their scale; give it as --scale LOW:HIGH, "
            f"such as --scale={lowest:g}:{highest:g}"
        )


def _as_views(markers: list[float]) -> str:
    options = " ".join(f"--type={marker:g}=view" for marker in markers)
    named = " or ".join(f"{marker:g}" for marker in markers)
    return f'if {named} means "not rated", read those as views with {options}'
