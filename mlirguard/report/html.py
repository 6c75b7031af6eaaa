"""One HTML page that needs no other file and runs no script."""

from __future__ import annotations

import base64
import html
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mlirguard._version import __version__
from mlirguard.flow.timeline import Panel, Timeline
from mlirguard.report import error_chart
from mlirguard.report.outcome import Outcome, Standing
from mlirguard.report.text import culprit, facts, printable, title
from mlirguard.report.timeline import svg as timeline_svg
from mlirguard.results import Finding, Location, Verdict

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_DIFF_CLASSES = {"+": "added", "-": "removed", "@": "hunk"}


def render(outcome: Outcome) -> str:
    style = Path(__file__).with_name("page.css").read_text()
    numbered = list(enumerate(outcome.standings))
    numbered.sort(key=lambda item: (item[1].verdict == Verdict.PASS, not item[1].is_tolerated))
    fixed = "".join(f"<li>{_text(line)}</li>" for line in outcome.fixed)
    gone = "".join(f"<li>{_text(line)}</li>" for line in outcome.gone)
    return "\n".join(
        [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>mlirguard: {outcome.verdict}</title><style>{style}</style>",
            f"<h1>mlirguard {_badge(outcome.verdict.value)}</h1><p>{outcome.tally()}</p>",
            *_matrix(outcome.standings),
            f"<h2>Fixed</h2><ul>{fixed}</ul>" if fixed else "",
            f"<h2>Gone</h2><ul>{gone}</ul>" if gone else "",
            "<h2>Results</h2>",
            *(line for number, standing in numbered for line in _result(number, standing)),
            f"<footer>mlirguard {__version__}</footer></html>\n",
        ]
    )


def _matrix(standings: list[Standing]) -> Iterator[str]:
    cells: dict[str, dict[str, list[str]]] = {}
    for number, standing in enumerate(standings):
        result = standing.result
        link = f'<a href="#r{number}" title="{_text(result.entry or "")}">{_badge(standing.label)}</a>'
        cells.setdefault(result.file, {}).setdefault(result.pipeline or "none", []).append(link)
    pipelines = list(dict.fromkeys(name for row in cells.values() for name in row))
    yield '<div class="wide"><table><tr><th>Module' + "".join(f"<th>{_text(name)}" for name in pipelines)
    for file, row in cells.items():
        yield f"<tr><td>{_text(file)}" + "".join(f"<td>{' '.join(row.get(name, []))}" for name in pipelines)
    yield "</table></div>"


def _result(number: int, standing: Standing) -> Iterator[str]:
    result = standing.result
    yield f"<details{' open' if standing.verdict != Verdict.PASS else ''}>"
    yield f'<summary>{_badge(standing.label)} {_text(title(result))}</summary><div id="r{number}">'
    for position, finding in enumerate(result.findings):
        yield from _finding(finding, position in standing.known)
    errors = [("error", reason) for reason in result.reasons if result.verdict == Verdict.ERROR]
    rows = [*facts(result), *errors, *([("gate", standing.remark)] if standing.remark else [])]
    yield "<dl>" + "".join(f"<dt>{label}<dd>{_text(text)}" for label, text in rows) + "</dl></div></details>"


def _finding(finding: Finding, is_known: bool) -> Iterator[str]:
    rule = _badge("known" if is_known else "fail", finding.rule.value)
    yield f"<section><h3>{rule} {_text(finding.message)}</h3>"
    yield _source(finding.location)
    for note in finding.notes:
        yield f'<p class="note">{_text(note.message)}</p>{_source(note.location)}'
    if finding.pass_name:
        yield f"<h4>{_text(culprit(finding))}</h4>"
    if finding.diff:
        spans = (
            f'<span class="{_DIFF_CLASSES.get(line[:1], "")}">{_text(line)}</span>'
            for line in finding.diff.splitlines()
        )
        yield "<pre>" + "\n".join(spans) + "</pre>"
    if timeline := finding.details.get("timeline"):
        picture = timeline_svg.render([Panel("after the pipeline", Timeline.from_json(timeline))])
        data = base64.b64encode(picture.encode(errors="replace")).decode()
        yield f'<h4>lifetimes</h4><img alt="The buffers\' lifetimes" src="data:image/svg+xml;base64,{data}">'
    if (steps := finding.details.get("steps")) and steps["errors"]:
        yield f"<h4>the error along the function</h4>{error_chart.render(steps)}"
    if error_map := finding.details.get("error_map"):
        yield f"<h4>wrong elements, in an output of shape {_text(str(error_map['shape']))}</h4>"
        yield _error_map(error_map)
    yield "</section>"


def _error_map(error_map: dict[str, Any]) -> str:
    rows = error_map["cells"]
    width, height = max(map(len, rows), default=1), len(rows)
    size = max(8, min(28, 640 // max(width, height, 1)))
    cells = "".join(
        f'<rect x="{x * size}" y="{y * size}" width="{size - 1}" height="{size - 1}" '
        + (f'class="wrong" opacity="{0.35 + 0.65 * float(share):.2f}"/>' if share else 'class="right"/>')
        for y, row in enumerate(rows)
        for x, share in enumerate(row)
    )
    extent = f'width="{width * size}" height="{height * size}"'
    return f'<svg role="img" aria-label="Map of the errors" {extent}>{cells}</svg>'


def _source(location: Location | None) -> str:
    if location is None:
        return ""
    return f'<pre><span class="place">{_text(str(location))}</span>\n{_text(location.text.strip())}</pre>'


def _badge(kind: str, text: str | None = None) -> str:
    return f'<span class="badge {kind}">{text or kind}</span>'


def _text(text: str) -> str:
    return html.escape(printable(text))
