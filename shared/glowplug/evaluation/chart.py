"""Learning curves as an SVG that needs no script, font or style sheet."""

import math
from collections.abc import Iterator, Mapping
from html import escape
from itertools import count, cycle

from glowplug.contracts.arrays import Floats
from glowplug.evaluation.results import Results

WIDE, NARROW = 760, 400

_HEIGHT = 400
_LEFT, _TOP, _BOTTOM = 48, 48, 348
_LABEL_WIDTH, _LABEL_HEIGHT = 160, 16
# Okabe and Ito's colours, which colour-blind readers can tell apart, less the yellow.
_COLOURS = ("#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_FIXED_COLOURS = {"default": "#d55e00", "popular": "#767676"}
_DASHES = ("none", "7 4", "2 3")


def mean_curves(results: Results, metric: str) -> dict[str, Floats]:
    """Each policy's mean `metric` after every turn."""
    return {name: scores[metric].mean(axis=0) for name, scores in results.per_user.items()}


def line_chart(curves: Mapping[str, Floats], title: str, width: int = WIDE) -> str:
    """A value for each number of items shown, from 1. Each line is labelled at its end."""
    right = width - _LABEL_WIDTH
    turns = max(map(len, curves.values()))
    highest = max(float(curve.max()) for curve in curves.values()) or 1.0
    tick = _round_step(highest)
    ticks = math.ceil(highest / tick)

    def x(turn: float) -> float:
        return round(_LEFT + (right - _LEFT) * turn / turns, 1)

    def y(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * value / (tick * ticks), 1)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {_HEIGHT}" role="img" '
        'font-family="system-ui, sans-serif" font-size="13" fill="#444">',
        f"<title>{escape(title)}</title>",
        f'<rect width="{width}" height="{_HEIGHT}" rx="8" fill="#fff"/>',
        _text(_LEFT, 24, title, 'font-size="15" font-weight="600" fill="#111"'),
        _text(x(turns / 2), _BOTTOM + 38, "items shown", 'text-anchor="middle"'),
    ]
    for value in (tick * step for step in range(ticks + 1)):
        parts.append(f'<path d="M{_LEFT} {y(value)}H{right}" stroke="#e4e4e4"/>')
        parts.append(_text(_LEFT - 8, y(value), f"{value:g}", 'text-anchor="end"'))
    for turn in range(0, turns + 1, math.ceil(_round_step(turns))):
        parts.append(_text(x(turn), _BOTTOM + 16, str(turn), 'text-anchor="middle"'))

    ranked = sorted(curves, key=lambda name: -curves[name][-1])
    heights = dict(zip(ranked, _spread([y(curves[name][-1]) for name in ranked]), strict=True))
    strokes = _strokes()
    for name, curve in curves.items():
        colour, dash = (_FIXED_COLOURS[name], "none") if name in _FIXED_COLOURS else next(strokes)
        points = " ".join(f"{x(turn)},{y(value)}" for turn, value in enumerate(curve, start=1))
        stroke = f'fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dash}"'
        parts.append(f'<polyline points="{points}" stroke-linejoin="round" {stroke}/>')
        parts.append(f'<path d="M{right + 8} {heights[name]}h18" {stroke}/>')
        parts.append(_text(right + 32, heights[name], f"{name} {curve[-1]:#.3g}"))
    return "\n".join([*parts, "</svg>\n"])


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x}" y="{y}" dy=".35em" {attributes}>{escape(text)}</text>'


def _round_step(span: float) -> float:
    """1, 2 or 5 times a power of ten, such that at most six steps cover the span."""
    power = math.pow(10, math.floor(math.log10(span / 6)))
    return next(power * digit for digit in (1, 2, 5, 10) if power * digit * 6 >= span)


def _spread(heights: list[float]) -> list[float]:
    """Moves labels, given from the top down, just enough that they neither touch nor fall off."""
    spread = [_TOP - _LABEL_HEIGHT * 1.0]
    for remaining, height in zip(count(len(heights) - 1, -1), heights):
        lowest = _BOTTOM - remaining * _LABEL_HEIGHT
        spread.append(round(max(min(height, lowest), spread[-1] + _LABEL_HEIGHT), 1))
    return spread[1:]


def _strokes() -> Iterator[tuple[str, str]]:
    return ((colour, dash) for dash in cycle(_DASHES) for colour in _COLOURS)
