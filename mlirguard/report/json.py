"""The JSON report, written and read back."""

from __future__ import annotations

import json
import math
from dataclasses import asdict
from typing import Any

from mlirguard._version import __version__
from mlirguard.report.outcome import Outcome, Shard, Standing
from mlirguard.results import (
    Finding,
    Gap,
    GapKind,
    HeapSite,
    Location,
    Note,
    Result,
    Rule,
    Stage,
    Status,
    Verdict,
)
from mlirguard.support.errors import InputError

SCHEMA = 1

Json = dict[str, Any]


def render(outcome: Outcome) -> str:
    results = [result_to_json(standing.result) for standing in outcome.standings]
    document: Json = {
        "schema": SCHEMA,
        "version": __version__,
        "verdict": outcome.verdict,
        "results": results,
    }
    if outcome.is_gate:
        document["gate"] = {
            "fixed": outcome.fixed,
            "gone": outcome.gone,
            "shard": outcome.shard and asdict(outcome.shard),
        }
        for result, standing in zip(results, outcome.standings, strict=True):
            result["gate"] = {key: getattr(standing, key) for key in ("verdict", "known", "remark", "cached")}
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


def parse(text: str, name: str) -> Outcome:
    try:
        document = json.loads(text)
        if document["schema"] != SCHEMA:
            raise InputError(f"{name}: has schema {document['schema']}, and this mlirguard reads {SCHEMA}")
        standings = [_standing(result) for result in document["results"]]
        if (gate := document.get("gate")) is None:
            return Outcome(standings)
        return Outcome(
            standings,
            True,
            list(gate["fixed"]),
            gate["shard"] and Shard(**gate["shard"]),
            list(gate.get("gone", ())),
        )
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{name}: is not a JSON report of mlirguard ({error!r:.100})") from None


def _standing(data: Json) -> Standing:
    result = result_from_json(data)
    if (gate := data.get("gate")) is None:
        return Standing(result, result.verdict)
    return Standing(result, Verdict(gate["verdict"]), list(gate["known"]), gate["remark"], gate["cached"])


def result_to_json(result: Result) -> Json:
    return {
        "file": result.file,
        "entry": result.entry,
        "pipeline": result.pipeline,
        "verdict": result.verdict.value,
        "stages": {stage.value: status.value for stage, status in result.stages.items()},
        "findings": [_finding_to_json(finding) for finding in result.findings],
        "reasons": result.reasons,
        "gaps": [
            {"kind": gap.kind.value, "message": gap.message, "op": gap.op, "location": _place(gap.location)}
            for gap in result.gaps
        ],
        "assumptions": result.assumptions,
        "values": result.values,
        "proof": result.proof,
        "heap_sites": [
            {"name": s.name, "reason": s.reason, "location": _place(s.location)} for s in result.heap_sites
        ],
        "input_kinds": result.input_kinds,
        "notes": result.notes,
        "summaries": {stage.value: text for stage, text in result.summaries.items()},
        "metrics": _finite(result.metrics),
        "timings": {step: round(seconds, 4) for step, seconds in result.timings.items()},
        "diagnostics": [_note_to_json(note) for note in result.diagnostics],
        "chunk_line": result.chunk_line,
    }


def result_from_json(data: Json) -> Result:
    gaps = _gaps_from_json(data)
    return Result(
        file=data["file"],
        entry=data["entry"],
        pipeline=data["pipeline"],
        verdict=Verdict(data["verdict"]),
        stages={Stage(stage): Status(status) for stage, status in data["stages"].items()},
        findings=[_finding_from_json(finding) for finding in data["findings"]],
        gaps=gaps,
        errors=list(data["reasons"][len(gaps) :]),
        assumptions=list(data.get("assumptions", ())),
        values=data.get("values"),
        proof=data.get("proof"),
        heap_sites=[HeapSite(s["name"], s["reason"], _location(s["location"])) for s in data["heap_sites"]],
        input_kinds=list(data["input_kinds"]),
        notes=list(data.get("notes", ())),
        summaries={Stage(stage): text for stage, text in data.get("summaries", {}).items()},
        metrics={key: math.inf if value is None else value for key, value in data.get("metrics", {}).items()},
        timings=dict(data.get("timings", {})),
        diagnostics=[_note_from_json(note) for note in data.get("diagnostics", ())],
        chunk_line=data.get("chunk_line"),
    )


def _gaps_from_json(data: Json) -> list[Gap]:
    if "gaps" in data:
        return [
            Gap(GapKind(g["kind"]), g["message"], g["op"], _location(g["location"])) for g in data["gaps"]
        ]
    # An older report has only the words.
    reasons = () if data["verdict"] == Verdict.ERROR else data["reasons"]
    return [Gap(GapKind.UNSUPPORTED, reason) for reason in reasons]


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
        "input_kind": finding.input_kind,
        "details": _finite(finding.details),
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
        input_kind=data.get("input_kind"),
        details=data.get("details", {}),
    )


def _note_to_json(note: Note) -> Json:
    kind = {"kind": note.kind} if note.kind else {}
    return {"message": note.message, "location": _place(note.location), **kind}


def _note_from_json(data: Json) -> Note:
    return Note(data["message"], _location(data["location"]), data.get("kind"))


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
