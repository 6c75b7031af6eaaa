"""The JSON report, written and read back."""

from __future__ import annotations

import json
import math
from typing import Any

from mlirguard._version import __version__
from mlirguard.errors import InputError
from mlirguard.results import Finding, HeapSite, Location, Note, Report, Result, Rule, Stage, Status, Verdict

SCHEMA = 1

Json = dict[str, Any]


def render(report: Report, **more: Any) -> str:
    """`more` are further top-level fields."""
    document = {"schema": SCHEMA, "version": __version__, "verdict": report.verdict, **more}
    document["results"] = [result_to_json(result) for result in report.results]
    return json.dumps(_finite(document), indent=2, allow_nan=False) + "\n"


def parse(text: str, name: str) -> tuple[Report, Json]:
    """The report, and the whole document for the fields that a Report does not hold."""
    try:
        document = json.loads(text)
        if document["schema"] != SCHEMA:
            raise InputError(f"{name}: has schema {document['schema']}, and this mlirguard reads {SCHEMA}")
        return Report([result_from_json(result) for result in document["results"]]), document
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{name}: is not a JSON report of mlirguard ({type(error).__name__}: {error})"
        ) from None


def result_to_json(result: Result) -> Json:
    return {
        "file": result.file,
        "entry": result.entry,
        "pipeline": result.pipeline,
        "verdict": result.verdict.value,
        "stages": {stage.value: status.value for stage, status in result.stages.items()},
        "findings": [_finding_to_json(finding) for finding in result.findings],
        "reasons": result.reasons,
        "heap_sites": [
            {"name": s.name, "reason": s.reason, "location": _place(s.location)} for s in result.heap_sites
        ],
        "input_kinds": result.input_kinds,
        "notes": result.notes,
        "summaries": {stage.value: text for stage, text in result.summaries.items()},
        "metrics": result.metrics,
        "timings": {step: round(seconds, 4) for step, seconds in result.timings.items()},
        "diagnostics": [_note_to_json(note) for note in result.diagnostics],
        "chunk_line": result.chunk_line,
    }


def result_from_json(data: Json) -> Result:
    return Result(
        file=data["file"],
        entry=data["entry"],
        pipeline=data["pipeline"],
        verdict=Verdict(data["verdict"]),
        stages={Stage(stage): Status(status) for stage, status in data["stages"].items()},
        findings=[_finding_from_json(finding) for finding in data["findings"]],
        reasons=list(data["reasons"]),
        heap_sites=[HeapSite(s["name"], s["reason"], _location(s["location"])) for s in data["heap_sites"]],
        input_kinds=list(data["input_kinds"]),
        notes=list(data.get("notes", ())),
        summaries={Stage(stage): text for stage, text in data.get("summaries", {}).items()},
        metrics={key: math.inf if value is None else value for key, value in data.get("metrics", {}).items()},
        timings=dict(data.get("timings", {})),
        diagnostics=[_note_from_json(note) for note in data.get("diagnostics", ())],
        chunk_line=data.get("chunk_line"),
    )


def _finding_to_json(finding: Finding) -> Json:
    return {
        "rule": finding.rule.value,
        "stage": finding.stage.value,
        "message": finding.message,
        "location": _place(finding.location),
        "pass": finding.pass_name,
        "inner_pass": finding.inner_pass,
        "notes": [_note_to_json(note) for note in finding.notes],
        "allocation": _place(finding.allocation),
        "diff": finding.diff,
        "details": finding.details,
    }


def _finding_from_json(data: Json) -> Finding:
    return Finding(
        rule=Rule(data["rule"]),
        stage=Stage(data["stage"]),
        message=data["message"],
        location=_location(data["location"]),
        notes=tuple(map(_note_from_json, data["notes"])),
        allocation=_location(data.get("allocation")),
        pass_name=data["pass"],
        inner_pass=data.get("inner_pass"),
        diff=data.get("diff"),
        details=data.get("details", {}),
    )


def _note_to_json(note: Note) -> Json:
    return {"message": note.message, "location": _place(note.location)}


def _note_from_json(data: Json) -> Note:
    return Note(data["message"], _location(data["location"]))


def _place(location: Location | None) -> Json | None:
    if location is None:
        return None
    return {"file": location.file, "line": location.line, "column": location.column, "text": location.text}


def _location(data: Json | None) -> Location | None:
    return (
        None if data is None else Location(data["file"], data["line"], data["column"], data.get("text", ""))
    )


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
