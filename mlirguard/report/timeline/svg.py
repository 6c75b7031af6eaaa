"""Timelines as one SVG picture, with no script and no style sheet, so that a page can embed it."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from html import escape

from mlirguard.flow.timeline import Lifetime, Panel, Timeline
from mlirguard.report.timeline import words
from mlirguard.support.wording import counted

_WIDTH, _MARGIN = 940, 24
_PLOT_LEFT, _PLOT_RIGHT = 300, 720
_ROW, _BAR, _CHART = 22, 12, 54
_MOST_ROWS, _MOST_REGIONS, _DEEPEST_REGION = 150, 60, 3
_INK, _FAINT, _RULE = "#1f2328", "#656d76", "#d8dee4"
_NEEDED, _IDLE = "#2563b0", "#bcd3f0"
_HEAP_NEEDED, _HEAP_IDLE = "#7d8590", "#dde1e6"
_BAD, _GOOD = "#cf222e", "#1a7f37"
_CODE = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace"
_PROSE = "system-ui, 'Segoe UI', Helvetica, Arial, 'DejaVu Sans', sans-serif"


def render(panels: Sequence[Panel], title: str = "") -> str:
    """A whole `<svg>` element. The panels share one scale of bytes."""
    canvas = _Canvas()
    if title:
        canvas.y += 14
        canvas.text(_MARGIN, canvas.y, words.printable(title, 90), size=15, bold=True, code=True)
    most_bytes = max((panel.timeline.peak_bytes for panel in panels), default=0)
    for panel in panels:
        _PanelDrawing(canvas, panel.timeline).draw(panel.title, most_bytes)
    _legend(canvas)
    height = round(canvas.y + _MARGIN)
    label = escape(words.printable(f"Buffer lifetimes {title}".strip()))
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" '
            f'viewBox="0 0 {_WIDTH} {height}" font-family="{_PROSE}" role="img" aria-label="{label}">',
            f'<rect width="{_WIDTH}" height="{height}" rx="8" fill="#ffffff"/>',
            *canvas.parts,
            "</svg>\n",
        ]
    )


class _Canvas:
    def __init__(self) -> None:
        self.parts: list[str] = []
        self.y: float = _MARGIN

    def text(
        self,
        x: float,
        y: float,
        content: str,
        fill: str = _INK,
        size: int = 12,
        *,
        bold: bool = False,
        code: bool = False,
        right: bool = False,
    ) -> None:
        style = ' font-weight="600"' * bold + f' font-family="{_CODE}"' * code + ' text-anchor="end"' * right
        if content:
            self.parts.append(
                f'<text x="{x:.1f}" y="{y:.1f}" font-size="{size}" fill="{fill}"{style}>'
                f"{escape(content)}</text>"
            )

    def box(
        self, x: float, y: float, width: float, height: float, fill: str, more: str = "", tip: str = ""
    ) -> None:
        shape = f'<rect x="{x:.1f}" y="{y:.1f}" width="{max(width, 1):.1f}" height="{height:.1f}"'
        shape += f' fill="{fill}"{more}'
        self.parts.append(f"{shape}><title>{escape(tip)}</title></rect>" if tip else f"{shape}/>")

    def path(self, outline: str, stroke: str = "none", fill: str = "none", width: float = 1) -> None:
        self.parts.append(f'<path d="{outline}" stroke="{stroke}" stroke-width="{width}" fill="{fill}"/>')

    def cross(self, x: float, y: float) -> None:
        self.parts.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="7" fill="{_BAD}"/>')
        self.path(f"M{x - 3:.1f} {y - 3:.1f}l6 6m0 -6l-6 6", "#ffffff", width=1.6)


class _PanelDrawing:
    def __init__(self, canvas: _Canvas, timeline: Timeline) -> None:
        self._canvas, self._timeline = canvas, timeline
        self._shown = timeline.buffers[:_MOST_ROWS]

    def draw(self, title: str, most_bytes: int) -> None:
        canvas, timeline = self._canvas, self._timeline
        canvas.y += 16
        canvas.path(f"M{_MARGIN} {canvas.y}H{_WIDTH - _MARGIN}", _RULE)
        canvas.y += 24
        title = words.printable(title, 60)
        canvas.text(_MARGIN, canvas.y, title[:1].upper() + title[1:], size=14, bold=True)
        colour = _BAD if timeline.crossings else _GOOD
        canvas.text(_WIDTH - _MARGIN, canvas.y, words.order_text(timeline), colour, 14, bold=True, right=True)
        canvas.y += 12
        if not timeline.buffers:
            canvas.y += 12
            canvas.text(_MARGIN, canvas.y, "No buffer is allocated.", _FAINT)
            return
        self._regions()
        top = canvas.y
        for buffer in self._shown:
            self._row(buffer)
        self._crossings(top)
        if hidden := len(timeline.buffers) - len(self._shown):
            canvas.y += _ROW
            canvas.text(_MARGIN, canvas.y - 6, f"and {counted(hidden, 'more buffer')}", _FAINT)
        self._chart(most_bytes)

    def _x(self, step: float) -> float:
        return _PLOT_LEFT + (_PLOT_RIGHT - _PLOT_LEFT) * step / self._timeline.steps

    def _regions(self) -> None:
        canvas, ends, placed = self._canvas, [self._timeline.steps], []
        for region in self._timeline.regions[:_MOST_REGIONS]:
            ends = [end for end in ends if end >= region.start] + [region.end]
            if (depth := len(ends) - 2) < _DEEPEST_REGION:
                placed.append((region, depth))
        labels = 14 * max((depth + 1 for _, depth in placed), default=0)
        for region, depth in placed:
            left, right, top = self._x(region.start), self._x(region.end + 1), canvas.y + 14 * depth
            height = labels - 14 * depth + _ROW * len(self._shown)
            label = words.printable(region.label)
            canvas.box(left, top, right - left, height, "#9a6700", ' fill-opacity="0.06" rx="3"', label)
            if (room := int((right - left - 6) / 6.1)) >= 6:
                canvas.text(left + 3, top + 11, words.printable(label, room), "#7d5400", 10, code=True)
        canvas.y += labels

    def _row(self, buffer: Lifetime) -> None:
        canvas = self._canvas
        top, baseline = canvas.y + (_ROW - _BAR) / 2, canvas.y + 15
        canvas.text(_MARGIN, baseline, words.printable(buffer.name, 18), code=True)
        canvas.text(_PLOT_LEFT - 84, baseline, words.place_text(buffer), _FAINT, 11, right=True)
        canvas.text(_PLOT_LEFT - 14, baseline, words.size_text(buffer.size), _FAINT, 11, right=True)
        idle, needed = (_IDLE, _NEEDED) if buffer.pooled else (_HEAP_IDLE, _HEAP_NEEDED)
        left, right = self._x(buffer.allocated), self._end(buffer.freed)
        tip = words.printable(
            f"{buffer.name}: {buffer.type}" + (f" at {buffer.location}" if buffer.location else "")
        )
        canvas.box(left, top, right - left, _BAR, idle, ' rx="3"', tip)
        if buffer.used is not None:
            left, right = self._x(buffer.used[0]), self._x(buffer.used[1] + 1)
            canvas.box(left, top, right - left, _BAR, needed, ' rx="3"', tip)
        canvas.text(_PLOT_RIGHT + 16, baseline, words.fate_text(buffer), _FAINT, 11)
        canvas.y += _ROW

    def _end(self, freed: int | None) -> float:
        return self._x(self._timeline.steps if freed is None else freed + 0.5)

    def _crossings(self, top: float) -> None:
        canvas = self._canvas
        crossings = {c.older: c for c in self._timeline.crossings if c.older < len(self._shown)}
        for crossing in crossings.values():
            x, y = self._end(crossing.step), top + _ROW * (crossing.older + 0.5)
            newer = top + _ROW * min(crossing.newer + 0.5, len(self._shown))
            canvas.path(f"M{x:.1f} {y:.1f}V{newer:.1f}", _BAD, width=1.5 if len(crossings) < 20 else 0.6)
            canvas.parts.append(f'<circle cx="{x:.1f}" cy="{newer:.1f}" r="3" fill="{_BAD}"/>')
            canvas.text(_PLOT_RIGHT + 16, y + 4, words.crossing_text(self._timeline, crossing), _BAD, 11)
        for crossing in crossings.values():
            canvas.cross(self._end(crossing.step), top + _ROW * (crossing.older + 0.5))

    def _chart(self, most_bytes: int) -> None:
        canvas, timeline = self._canvas, self._timeline
        canvas.y += 12 + _CHART
        floor, scale = canvas.y, _CHART / max(most_bytes, 1)
        for series, fill in ((timeline.held_bytes, _IDLE), (timeline.needed_bytes, _NEEDED)):
            outline, step = f"M{_PLOT_LEFT} {floor}", 0
            for size, run in itertools.groupby(series):
                step += len(list(run))
                outline += f"V{floor - size * scale:.1f}H{self._x(step):.1f}"
            canvas.path(f"{outline}V{floor}Z", fill=fill)
        canvas.path(f"M{_PLOT_LEFT} {floor}H{_PLOT_RIGHT}", _FAINT)
        canvas.text(_MARGIN, floor - 24, "Bytes in the pool")
        canvas.text(_MARGIN, floor - 8, "" if timeline.is_static else "without the dynamic sizes", _FAINT, 11)
        canvas.text(_PLOT_RIGHT + 16, floor - 24, f"peak {words.size_text(timeline.peak_bytes)}", bold=True)
        bound = f"lower bound {words.size_text(timeline.lower_bound_bytes)}"
        canvas.text(_PLOT_RIGHT + 16, floor - 8, bound, _FAINT, 11)


def _legend(canvas: _Canvas) -> None:
    canvas.y += 18
    canvas.path(f"M{_MARGIN} {canvas.y}H{_WIDTH - _MARGIN}", _RULE)
    canvas.y += 22
    keys = (
        (0, _NEEDED, "needed"),
        (100, _IDLE, "allocated but idle"),
        (260, _HEAP_NEEDED, "outside the pool"),
    )
    for offset, fill, meaning in keys:
        canvas.box(_MARGIN + offset, canvas.y - 10, 22, _BAR, fill, ' rx="3"')
        canvas.text(_MARGIN + offset + 28, canvas.y, meaning, _FAINT, 11)
    canvas.cross(_MARGIN + 420, canvas.y - 4)
    canvas.text(_MARGIN + 434, canvas.y, "freed while a newer buffer is live", _FAINT, 11)
    canvas.text(_WIDTH - _MARGIN, canvas.y, "program order \N{RIGHTWARDS ARROW}", _FAINT, 11, right=True)
    canvas.y -= 6
