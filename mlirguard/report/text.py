"""Results in the style of a compiler's diagnostics."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import click

from mlirguard.report.advice import advice
from mlirguard.report.outcome import Outcome, Standing
from mlirguard.results import CHECK_STAGES, Finding, Location, Note, Result, Stage, Status, Verdict
from mlirguard.support.wording import counted, inert, listed

_COLOURS = {Verdict.PASS: "green", Verdict.FAIL: "red", Verdict.ERROR: "red", Verdict.UNKNOWN: "yellow"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_LONGEST_PIPELINE_SHOWN = 60
_MOST_HEAP_SITES = 4


def render_result(result: Result, timing: bool = False) -> str:
    """With colour codes, which `click.echo` drops where they are not wanted."""
    lines = [*render_problems(result)]
    if result.verdict == Verdict.ERROR and result.entry is None:
        return "\n".join(lines)
    verdict = click.style(f"{result.verdict}:", fg=_COLOURS[result.verdict], bold=True)
    lines.append(f"{verdict} {_shown(title(result))}")
    lines += [f"  {label:<8} {_shown(text)}" for label, text in facts(result)]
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
        first, *notes = result.diagnostics
        yield from _diagnostic("error", first.message, first.location, result.file)
        for note in notes:
            yield from _diagnostic("note", note.message, note.location)
        return
    for reason in result.reasons:
        yield from _diagnostic("error", reason.removeprefix(f"{result.file}: "), None, result.file)


def render_standing(standing: Standing) -> str:
    """One line for the gate's log."""
    label = click.style(f"{standing.label:<7}", fg=_COLOURS[standing.verdict])
    return f"{label} {_shown(title(standing.result))}{' (cached)' if standing.cached else ''}"


def render_gate(outcome: Outcome) -> Iterator[str]:
    """What keeps the gate shut, what got fixed, and the verdict."""
    for standing in outcome.standings:
        if standing.verdict != Verdict.PASS:
            notes = [*standing.result.notes, *filter(None, [standing.remark])]
            yield render_result(replace(standing.result, findings=standing.new_findings, notes=notes))
    for line in outcome.fixed:
        yield f"{click.style('fixed:', fg='green', bold=True)} {_shown(line)}"
    if outcome.fixed:
        yield "run `mlirguard gate --update-baseline` to keep what got fixed from coming back"
    for line in outcome.gone:
        label = click.style("gone:", fg="yellow", bold=True)
        yield f"{label} {_shown(line)} is in the baseline, and is no longer checked"
    verdict = click.style(outcome.verdict.value, fg=_COLOURS[outcome.verdict], bold=True)
    cached = sum(standing.cached for standing in outcome.standings)
    shard = f" of shard {outcome.shard.index}/{outcome.shard.count}" if outcome.shard else ""
    yield f"gate{shard}: {verdict} ({outcome.tally()}{f'; {cached} from the cache' if cached else ''})"


def plain_finding(finding: Finding, file: str) -> str:
    return click.unstyle("\n".join(_finding(finding, file)))


def culprit(finding: Finding) -> str:
    inner = f"{finding.inner_pass}, inside " if finding.inner_pass else ""
    return f"brought in by {inner}{finding.pass_name}" if finding.pass_name else ""


def title(result: Result) -> str:
    text = result.file if result.chunk_line is None else f"{result.file}:{result.chunk_line}"
    if result.entry is not None:
        text += f" @{result.entry}"
    if result.pipeline is not None:
        pipeline = " ".join(result.pipeline.split())
        if len(pipeline) > _LONGEST_PIPELINE_SHOWN:
            pipeline = pipeline[:_LONGEST_PIPELINE_SHOWN] + "..."
        text += f" (pipeline {pipeline})"
    return text


def facts(result: Result) -> Iterator[tuple[str, str]]:
    if any(status != Status.SKIPPED for status in result.stages.values()):
        for stage in CHECK_STAGES:
            # An output that equals its input passes with no run.
            how = "tested" if stage != Stage.STATIC and "runs" in result.metrics else "proved"
            summary = result.summaries.get(stage)
            yield str(stage), f"{how}: {summary}" if summary else str(result.stages[stage])
    if result.proof is not None:
        yield "values", f"{'proved' if result.values == 'proved' else 'not proved'}: {result.proof}"
    if (moved := result.metrics.get("frees_moved")) is not None:
        bound = result.metrics.get("lower_bound_bytes")
        least = f"; no order can bring the peak below {counted(bound, 'byte')}" if bound else ""
        yield "repair", f"mlirguard-lifo moved {counted(moved, 'free')}{least}"
    for site in result.heap_sites[:_MOST_HEAP_SITES]:
        yield "heap", f"{site.name}{f' at {site.location}' if site.location else ''}: {site.reason}"
    if (more := len(result.heap_sites) - _MOST_HEAP_SITES) > 0:
        yield "heap", f"and {counted(more, 'other allocation')}"
    for note in result.notes:
        yield "note", note
    for assumption in result.assumptions:
        yield "assumes", assumption
    for reason in result.reasons if result.verdict != Verdict.ERROR else ():
        yield "reason", reason


def _finding(finding: Finding, file: str) -> Iterator[str]:
    yield from _diagnostic("error", f"{finding.message} [{finding.rule}]", finding.location, file)
    if finding.diff or finding.inner_pass:
        yield from _diagnostic("note", culprit(finding))
    if hint := advice(finding):
        yield from _diagnostic("hint", hint)
    quoted = {finding.location}
    for note in _with_alike_as_one(finding.notes):
        lines = _diagnostic("note", note.message, note.location)
        yield from lines[:1] if note.location in quoted else lines
        quoted.add(note.location)
    if finding.diff:
        yield from _diagnostic("note", f"what {finding.inner_pass or finding.pass_name} changed:")
    for line in (finding.diff or "").splitlines():
        yield "  " + click.style(_shown(line), fg={"+": "green", "-": "red", "@": "cyan"}.get(line[:1]))


def _with_alike_as_one(notes: Sequence[Note]) -> list[Note]:
    alike = [note for note in notes if note.kind == "alike" and note.location]
    if len(alike) < 2:
        return list(notes)
    lines = sorted({note.location.line for note in alike if note.location})
    together = Note(f"likewise on line{'s' * (len(lines) > 1)} {listed(list(map(str, lines)))}")
    return [together if note is alike[0] else note for note in notes if note is alike[0] or note not in alike]


def _diagnostic(kind: str, message: str, location: Location | None = None, file: str = "") -> list[str]:
    place = f"{location or file}: " if location or file else ""
    label = click.style(f"{kind}:", fg="red" if kind == "error" else "cyan", bold=True)
    lines = [f"{click.style(_shown(place), bold=True)}{label} {_shown(message)}"]
    if location and location.text.strip():
        lines.append(_shown(location.text))
        before = location.text.encode()[: max(location.column - 1, 0)].decode(errors="ignore")
        if len(before) < len(location.text):
            lines.append(re.sub(r"[^\t]", " ", before) + click.style("^", fg="green", bold=True))
    return lines


def _shown(text: str) -> str:
    return inert(printable(text))


def printable(text: str) -> str:
    """Text from the user's files must not steer the terminal, or be illegal in XML."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)
