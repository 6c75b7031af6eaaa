"""Results in the style of a compiler's diagnostics."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import click

from mlirguard.results import CHECK_STAGES, Finding, Location, Result, Status, Verdict
from mlirguard.wording import counted

_COLOURS = {Verdict.PASS: "green", Verdict.FAIL: "red", Verdict.ERROR: "red", Verdict.UNKNOWN: "yellow"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_LONGEST_PIPELINE_SHOWN = 60


def render_result(result: Result, timing: bool = False) -> str:
    """With colour codes, which `click.echo` drops where they are not wanted."""
    lines = [*render_problems(result)]
    if result.verdict == Verdict.ERROR and result.entry is None:
        return "\n".join(lines)
    verdict = click.style(f"{result.verdict}:", fg=_COLOURS[result.verdict], bold=True)
    lines.append(f"{verdict} {_plain(title(result))}")
    lines += [f"  {label:<8} {_plain(text)}" for label, text in _facts(result)]
    if timing:
        lines.append(
            "  cpu      " + ", ".join(f"{step} {seconds:.2f} s" for step, seconds in result.timings.items())
        )
    return "\n".join(lines)


def render_problems(result: Result) -> Iterator[str]:
    """The findings, and the reasons for an `error`."""
    for finding in result.findings:
        yield from _finding(finding, result.file)
    if result.verdict != Verdict.ERROR:
        return
    if result.diagnostics:
        for position, note in enumerate(result.diagnostics):
            yield from _diagnostic(
                "note" if position else "error",
                note.message,
                note.location,
                None if position else result.file,
            )
        return
    for reason in result.reasons:
        yield from _diagnostic("error", reason.removeprefix(f"{result.file}: "), None, result.file)


def render_total(results: Sequence[Result]) -> str:
    counts = Counter(result.verdict for result in results)
    parts = [f"{counts[verdict]} {verdict}" for verdict in reversed(Verdict) if counts[verdict]]
    return f"{counted(len(results), 'result')}: {', '.join(parts)}"


def title(result: Result) -> str:
    text = result.file if result.chunk_line is None else f"{result.file}:{result.chunk_line}"
    if result.entry is not None:
        text += f" @{result.entry}"
    if result.pipeline is not None:
        pipeline = " ".join(result.pipeline.split())
        cut = (
            pipeline
            if len(pipeline) <= _LONGEST_PIPELINE_SHOWN
            else pipeline[:_LONGEST_PIPELINE_SHOWN] + "..."
        )
        text += f" (pipeline {cut})"
    return text


def _facts(result: Result) -> Iterator[tuple[str, str]]:
    if any(status != Status.SKIPPED for status in result.stages.values()):
        for stage in CHECK_STAGES:
            yield str(stage), result.summaries.get(stage, str(result.stages[stage]))
    if (moved := result.metrics.get("frees_moved")) is not None:
        bound = result.metrics.get("lower_bound_bytes")
        least = f"; no order can bring the peak below {counted(bound, 'byte')}" if bound else ""
        yield "repair", f"mlirguard-lifo moved {counted(moved, 'free')}{least}"
    for site in result.heap_sites:
        yield "heap", f"{site.name}{f' at {site.location}' if site.location else ''}: {site.reason}"
    for note in result.notes:
        yield "note", note
    for reason in result.reasons if result.verdict != Verdict.ERROR else ():
        yield "reason", reason


def _finding(finding: Finding, file: str) -> Iterator[str]:
    yield from _diagnostic("error", f"{finding.message} [{finding.rule}]", finding.location, file)
    quoted = {finding.location}
    for note in finding.notes:
        lines = _diagnostic("note", note.message, note.location, None)
        yield from lines[:1] if note.location in quoted else lines
        quoted.add(note.location)
    if finding.diff or finding.inner_pass:
        inner = f"{finding.inner_pass}, inside " if finding.inner_pass else ""
        yield from _diagnostic("note", f"brought in by {inner}{finding.pass_name}", None, None)
    for line in (finding.diff or "").splitlines():
        yield "  " + click.style(_plain(line), fg={"+": "green", "-": "red", "@": "cyan"}.get(line[:1]))


def _diagnostic(kind: str, message: str, location: Location | None, file: str | None) -> list[str]:
    place = f"{location or file}: " if location or file else ""
    label = click.style(f"{kind}:", fg="red" if kind == "error" else "cyan", bold=True)
    lines = [f"{click.style(_plain(place), bold=True)}{label} {_plain(message)}"]
    if location and location.text.strip():
        lines.append(_plain(location.text))
        before = location.text.encode()[: max(location.column - 1, 0)].decode(errors="ignore")
        if len(before) < len(location.text):
            lines.append(re.sub(r"[^\t]", " ", before) + click.style("^", fg="green", bold=True))
    return lines


def _plain(text: str) -> str:
    """Text from the user's files must not steer the terminal."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)
