"""Draws the error along a model, op by op, on a logarithmic scale."""

from __future__ import annotations

import html
import math
from collections.abc import Iterator
from typing import Any

from mlirguard.report.text import printable

_LEFT, _TOP, _WIDTH, _HEIGHT = 46, 22, 860, 180
# The scale runs from 1 down this many powers of ten, and anything smaller lies on the axis.
_DECADES = 9
_WIDEST_BAR = 12
_TICKS = 8


def render(steps: dict[str, Any]) -> str:
    """`steps` is that detail of a mismatch."""
    errors, marked = steps["errors"], steps["first_wrong"]
    pitch = _WIDTH / len(errors)
    places = [_LEFT + (number + 0.5) * pitch for number in range(len(errors))]
    width = min(max(0.7 * pitch, 1), _WIDEST_BAR)
    line = " ".join(f"{x:.1f},{_y(error['total']):.1f}" for x, error in zip(places, errors, strict=True))
    parts = [
        *_axes(errors, places),
        *(_bar(error, places[n], width, n == marked) for n, error in enumerate(errors)),
        f'<polyline class="total" points="{line}"/>',
        _mark(errors[marked], places[marked]) if marked is not None else "",
    ]
    box = f"0 0 {_LEFT + _WIDTH + 30} {_TOP + _HEIGHT + 26}"
    return (
        f'<svg class="chart" role="img" aria-label="The error, op by op" viewBox="{box}">'
        f"{''.join(parts)}</svg>"
        '<p class="legend">Bars: the relative error of each op, given the compiled code\'s own operands. '
        "Line: how far its value is from the source's.</p>"
    )


def _y(error: float) -> float:
    return _TOP + _HEIGHT * min(-math.log10(error) / _DECADES if error > 0 else 1, 1)


def _axes(errors: list[dict[str, Any]], places: list[float]) -> Iterator[str]:
    for decade in range(0, _DECADES + 1, 3):
        y, label = _y(10.0**-decade), {0: "1", _DECADES: "0"}.get(decade, f"1e-{decade}")
        yield f'<path class="grid" d="M{_LEFT} {y:.1f}h{_WIDTH}"/>'
        yield f'<text x="{_LEFT - 6}" y="{y + 4:.1f}" text-anchor="end">{label}</text>'
    for number in range(0, len(errors), -(-len(errors) // _TICKS)):
        label = f"line {line}" if (line := errors[number]["line"]) else f"op {number + 1}"
        x, y = places[number], _TOP + _HEIGHT + 18
        yield f'<text x="{x:.1f}" y="{y}" text-anchor="middle">{_text(label)}</text>'


def _bar(error: dict[str, Any], x: float, width: float, is_marked: bool) -> str:
    top = min(_y(error["own"]), _TOP + _HEIGHT - 1)
    hint = f"{_name(error)}: own error {error['own']:g}, in all {error['total']:g}"
    return (
        f'<rect class="{"wrong" if is_marked else "own"}" x="{x - width / 2:.1f}" y="{top:.1f}" '
        f'width="{width:.1f}" height="{_TOP + _HEIGHT - top:.1f}"><title>{_text(hint)}</title></rect>'
    )


def _mark(error: dict[str, Any], x: float) -> str:
    anchor = "start" if x < _LEFT + _WIDTH / 2 else "end"
    return (
        f'<path class="marker" d="M{x:.1f} {_TOP - 6}V{_y(error["own"]):.1f}"/>'
        f'<text class="wrong" x="{x:.1f}" y="{_TOP - 10}" text-anchor="{anchor}">'
        f"first wrong: {_text(_name(error))}</text>"
    )


def _name(error: dict[str, Any]) -> str:
    line, scope = error["line"], error["scope"]
    return f"{error['op']}{f', line {line}' if line else ''}{f', in {scope}' if scope else ''}"


def _text(text: str) -> str:
    return html.escape(printable(text))
