"""Workflow commands, which GitHub Actions shows as annotations."""

from __future__ import annotations

from mlirguard.report.outcome import Outcome
from mlirguard.report.paths import anchored, in_repository
from mlirguard.report.text import culprit, printable, title
from mlirguard.results import Location, Verdict


def render(outcome: Outcome) -> str:
    commands = []
    for standing in outcome.standings:
        result = standing.result
        for finding in standing.new_findings:
            lines = [
                finding.message,
                *(note.message for note in finding.notes),
                culprit(finding),
                f"in {title(result)}",
            ]
            commands.append(
                _error(anchored(finding.location, result), finding.rule.value, "\n".join(filter(None, lines)))
            )
        if standing.verdict != Verdict.PASS and not standing.new_findings:
            message = f"{standing.explanation}\nin {title(result)}"
            commands.append(_error(anchored(None, result), result.verdict.value, message))
    commands += [
        f"::warning title=mlirguard gone::{_escaped(line)} is no longer checked\n" for line in outcome.gone
    ]
    return "".join(commands)


def _error(place: Location, heading: str, message: str) -> str:
    file = _escaped(in_repository(place.file) or place.file).replace(":", "%3A").replace(",", "%2C")
    properties = f"file={file},line={place.line},col={place.column},title=mlirguard {heading}"
    return f"::error {properties}::{_escaped(message)}\n"


def _escaped(text: str) -> str:
    return printable(text).replace("%", "%25").replace("\n", "%0A")
