"""SARIF 2.1.0, for code-scanning services."""

from __future__ import annotations

import hashlib
import json
import re
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import quote

from mlirguard._version import __version__
from mlirguard.report.outcome import Outcome, Standing
from mlirguard.report.paths import anchored, in_repository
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
_HELP = "`mlirguard check` on this module, with the same pipeline, shows the notes and the guilty pass."
_UNCHECKED_HELP = "The message says what stood in the way. What was not checked never passes."


def render(outcome: Outcome) -> str:
    seen: Counter[str] = Counter()
    results = [result for standing in outcome.standings for result in _results(standing, seen)]
    for result in results if outcome.is_gate else ():
        result["baselineState"] = "new"
    rules = [_rule(str(rule), text) for rule, text in _DESCRIPTIONS.items()]
    run = {
        "tool": {"driver": {"name": "mlirguard", "version": __version__, "rules": rules}},
        "results": results,
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(name: str, text: str) -> dict[str, Any]:
    return {
        "id": name,
        "shortDescription": {"text": text},
        "fullDescription": {"text": text},
        "help": {"text": f"{text} {_UNCHECKED_HELP if name == _UNCHECKED else _HELP}"},
    }


def _results(standing: Standing, seen: Counter[str]) -> list[dict[str, Any]]:
    """What the baseline knows is left out: GitHub ignores `suppressions`, and would open an alert."""
    results = []
    for finding in standing.new_findings:
        code = finding.location.text if finding.location else ""
        results.append(_finding(finding, standing) | _fingerprint(standing, finding.rule.value, code, seen))
    if standing.verdict != Verdict.PASS and not results:
        message = _message(f"{title(standing.result)}: {standing.explanation}")
        place = _location(None, standing)
        result = {"ruleId": _UNCHECKED, "level": "error", "message": message, "locations": [place]}
        results.append(result | _fingerprint(standing, _UNCHECKED, "", seen))
    return results


def _fingerprint(standing: Standing, rule: str, code: str, seen: Counter[str]) -> dict[str, Any]:
    """The same after lines have moved and values were renamed. GitHub reads only this key."""
    result = standing.result
    words = re.sub(r"%[\w$.#-]+|//.*", "", code).split()
    parts = [in_repository(result.file), result.entry, result.pipeline, rule, words]
    digest = hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
    seen[digest] += 1
    return {"partialFingerprints": {"primaryLocationLineHash": f"{digest}:{seen[digest]}"}}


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
    place = anchored(location, standing.result)
    relative = in_repository(place.file)
    uri = quote(relative, errors="surrogateescape") if relative else Path(place.file).absolute().as_uri()
    line, column = max(place.line, 1), max(place.column, 1)
    end = max(len(place.text), column) + 1
    region = {"startLine": line, "startColumn": column, "endLine": line, "endColumn": end}
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}
