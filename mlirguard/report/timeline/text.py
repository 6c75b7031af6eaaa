"""Timelines for the terminal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import click

from mlirguard.flow.timeline import Lifetime, Panel, Timeline
from mlirguard.report.timeline import words
from mlirguard.support.wording import counted

_MOST_ROWS = 80
_LONGEST_NAME = 20
_WIDEST_STEP = 3
# What a row needs beside its name and its bar: the line, the size and a remark.
_MARGINS = 50


class _Glyphs(NamedTuple):
    held: str
    needed: str
    crossing: str
    region: str


_UNICODE = _Glyphs("─", "█", "✗", "·")
_ASCII = _Glyphs("-", "#", "X", ".")


def render(panels: Sequence[Panel], title: str, width: int = 100, unicode: bool = True) -> str:
    """With colour codes, which `click.echo` drops where they are not wanted."""
    glyphs = _UNICODE if unicode else _ASCII
    lines = [click.style(words.printable(title), bold=True)]
    for panel in panels:
        lines += ["", *_panel(panel, width, glyphs)]
    legend = (
        f"{glyphs.needed} needed   {glyphs.held} allocated but idle   {glyphs.crossing} freed out of order"
    )
    return "\n".join([*lines, "", legend])


def _panel(panel: Panel, width: int, glyphs: _Glyphs) -> Iterator[str]:
    timeline = panel.timeline
    order = click.style(words.order_text(timeline), fg="red" if timeline.crossings else "green")
    title = click.style(words.printable(panel.title) + ":", bold=True)
    yield f"{title} {order}; {words.memory_text(timeline)}"
    if not timeline.buffers:
        yield "  no buffer is allocated"
        return
    shown = timeline.buffers[:_MOST_ROWS]
    labels = [*(buffer.name for buffer in shown), *(region.label for region in timeline.regions)]
    names = min(max(map(len, labels)), _LONGEST_NAME)
    scale = _Scale(timeline.steps, min(max(width - names - _MARGINS, 20), timeline.steps * _WIDEST_STEP))
    rows = [(b.allocated, 1, _row(timeline, number, names, scale, glyphs)) for number, b in enumerate(shown)]
    for region in timeline.regions[:_MOST_ROWS]:
        if len(shown) == len(timeline.buffers) or region.start <= shown[-1].allocated:
            cells = scale.blank()
            scale.fill(cells, region.start, region.end, glyphs.region)
            label = words.printable(region.label, names)
            rows.append(
                (region.start, 0, click.style(f"  {label:<{names + 21}}{''.join(cells).rstrip()}", dim=True))
            )
    yield from (row for _, _, row in sorted(rows, key=lambda row: row[:2]))
    if hidden := len(timeline.buffers) - len(shown):
        yield f"  and {counted(hidden, 'more buffer')}"


class _Scale(NamedTuple):
    steps: int
    columns: int

    def blank(self) -> list[str]:
        return [" "] * self.columns

    def span(self, first: int, last: int) -> range:
        start = first * self.columns // self.steps
        return range(start, max((last + 1) * self.columns // self.steps, start + 1))

    def fill(self, cells: list[str], first: int, last: int, glyph: str) -> None:
        for column in self.span(first, last):
            cells[column] = glyph


def _row(timeline: Timeline, number: int, names: int, scale: _Scale, glyphs: _Glyphs) -> str:
    buffer = timeline.buffers[number]
    cells, remark = _bar(buffer, scale, glyphs), words.fate_text(buffer)
    for crossing in timeline.crossings:
        if crossing.older == number:
            cells[scale.span(crossing.step, crossing.step)[-1]] = click.style(glyphs.crossing, fg="red")
            remark = click.style(words.crossing_text(timeline, crossing), fg="red")
    name, size = words.printable(buffer.name, names), words.size_text(buffer.size)
    return f"  {name:<{names}} {words.place_text(buffer):<9} {size:>9} {''.join(cells)} {remark}".rstrip()


def _bar(buffer: Lifetime, scale: _Scale, glyphs: _Glyphs) -> list[str]:
    cells = scale.blank()
    scale.fill(
        cells, buffer.allocated, scale.steps - 1 if buffer.freed is None else buffer.freed, glyphs.held
    )
    if buffer.used is not None:
        scale.fill(cells, *buffer.used, glyphs.needed)
    return cells
