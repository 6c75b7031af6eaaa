"""Workflow commands, which GitHub Actions shows as annotations."""

from __future__ import annotations

from mlirguard.report.outcome import Outcome
from mlirguard.report.text import culprit, printable, title
from mlirguard.results import Location, Verdict


def render(outcome: Outcome) -> str:
    commands = []
    for standing in outcome.standings:
        result = standing.result
        top = Location(result.file, result.chunk_line or 1, 1)
        for finding in standing.new_findings:
            lines = [
                finding.message,
                *(note.message for note in finding.notes),
                culprit(finding),
                f"in {title(result)}",
            ]
            commands.append(
                _error(finding.location or top, finding.rule.value, "\n".join(filter(None, lines)))
            )
        if standing.verdict != Verdict.PASS and not standing.new_findings:
            commands.append(_error(top, result.verdict.value, f"{standing.explanation}\nin {title(result)}"))
    return "".join(commands)


def _error(place: Location, heading: str, message: str) -> str:
    file = _escaped(place.file).replace(":", "%3A").replace(",", "%2C")
    properties = f"file={file},line={place.line},col={place.column},title=mlirguard {heading}"
    return f"::error {properties}::{_escaped(message)}\n"


def _escaped(text: str) -> str:
    return printable(text).replace("%", "%25").replace("\n", "%0A")
