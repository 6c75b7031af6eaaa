"""SARIF 2.1.0, for code-scanning services."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

from mlirguard._version import __version__
from mlirguard.report.outcome import Outcome, Standing
from mlirguard.report.text import culprit, title
from mlirguard.results import Finding, Location, Rule, Verdict

_UNCHECKED = "unchecked"
_DESCRIPTIONS = {
    Rule.LIFO_ORDER: "A buffer is freed while a newer pooled one is live.",
    Rule.LEAK: "A buffer is never freed.",
    Rule.DOUBLE_FREE: "A buffer is freed twice.",
    Rule.USE_AFTER_FREE: "A buffer is used after it was freed.",
    Rule.INVALID_FREE: "Memory that the code does not own is freed.",
    Rule.OUT_OF_BOUNDS: "An access lies outside its buffer.",
    Rule.UNINITIALIZED_READ: "An output depends on memory that nothing wrote.",
    Rule.READ_ONLY_WRITE: "A constant or a read-only argument is written.",
    Rule.LAYOUT: "The code assumes strides or an offset that a buffer does not have.",
    Rule.MISMATCH: "The compiled code computes something other than its source.",
    Rule.CRASH: "The compiled code crashes.",
    Rule.RACE: "Two threads access the same memory in no fixed order, and one of them writes.",
    Rule.BROKEN_PROMISE: "The compiled code makes a claim that is false on inputs that its source allows.",
    Rule.STACK_GROWTH: "The compiled code needs more stack than the limit, and its source does not.",
    Rule.PASS_FAILED: "A pass reports failure.",
    Rule.PASS_CRASH: "A pass crashes.",
    Rule.INVALID_IR: "A pass leaves IR that fails the verifier.",
    Rule.UNDEFINED_SOURCE: "The source has undefined behaviour.",
    Rule.POOL_BUDGET: "The pool's peak is over its budget.",
    Rule.EXPECTATION: "The findings differ from those that the file expects.",
    _UNCHECKED: "The module could not be checked.",
}


def render(outcome: Outcome) -> str:
    rules = [{"id": str(rule), "shortDescription": {"text": text}} for rule, text in _DESCRIPTIONS.items()]
    run = {
        "tool": {"driver": {"name": "mlirguard", "version": __version__, "rules": rules}},
        "results": [
            result for standing in outcome.standings for result in _results(standing, outcome.is_gate)
        ],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _results(standing: Standing, is_gate: bool) -> list[dict[str, Any]]:
    results = []
    for position, finding in enumerate(standing.result.findings):
        results.append(_finding(finding, standing))
        if is_gate:
            results[-1]["baselineState"] = "unchanged" if position in standing.known else "new"
        if position in standing.known:
            results[-1]["suppressions"] = [{"kind": "external", "justification": "in the baseline"}]
    if standing.verdict != Verdict.PASS and not standing.new_findings:
        message = _message(f"{title(standing.result)}: {standing.explanation}")
        place = _location(None, standing)
        results.append({"ruleId": _UNCHECKED, "level": "error", "message": message, "locations": [place]})
    return results


def _finding(finding: Finding, standing: Standing) -> dict[str, Any]:
    unplaced = [note.message for note in finding.notes if note.location is None]
    placed = [note for note in finding.notes if note.location is not None]
    lines = [finding.message, *unplaced, culprit(finding), f"in {title(standing.result)}"]
    return {
        "ruleId": finding.rule.value,
        "level": "error",
        "message": _message("\n".join(filter(None, lines))),
        "locations": [_location(finding.location, standing)],
        "relatedLocations": [
            {"id": number, "message": _message(note.message), **_location(note.location, standing)}
            for number, note in enumerate(placed)
        ],
    }


def _message(text: str) -> dict[str, str]:
    """SARIF reads `[text](target)` as a link, and braces as placeholders."""
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", re.sub(r"[][\\]", r"\\\g<0>", text))}


def _location(location: Location | None, standing: Standing) -> dict[str, Any]:
    path = Path(location.file if location else standing.result.file)
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
    line, column = (location.line, location.column) if location else (standing.result.chunk_line or 1, 1)
    region = {"startLine": max(line, 1), "startColumn": max(column, 1)}
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}
