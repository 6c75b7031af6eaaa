"""A summary for a CI job's page or a pull request."""

from __future__ import annotations

import re

from mlirguard.report.outcome import Outcome
from mlirguard.report.text import printable
from mlirguard.results import Verdict

# GitHub drops a summary of over 1 MiB.
_MOST_ROWS = 200
_LONGEST_CELL = 400


def render(outcome: Outcome) -> str:
    rows = []
    for standing in outcome.standings:
        result = standing.result
        subject = (result.entry or "", result.pipeline or "")
        for finding in standing.new_findings:
            place = str(finding.location or result.file)
            rows.append((finding.rule.value, place, *subject, finding.pass_name or "", finding.message))
        if standing.verdict != Verdict.PASS and not standing.new_findings:
            rows.append((result.verdict.value, result.file, *subject, "", standing.explanation))
    lines = [f"## mlirguard: {outcome.verdict}", "", outcome.tally(), ""]
    if rows:
        lines += ["| Rule | Where | Entry | Pipeline | Pass | What |", "|---|---|---|---|---|---|"]
        lines += [f"| {' | '.join(map(_code, row))} |" for row in rows[:_MOST_ROWS]]
        lines += ["", f"And {len(rows) - _MOST_ROWS} more.", ""] if len(rows) > _MOST_ROWS else [""]
    for heading, items in (("Fixed", outcome.fixed), ("Gone", outcome.gone)):
        if items:
            lines += [f"### {heading}", "", *(f"- {_code(line)}" for line in items[:_MOST_ROWS]), ""]
    return "\n".join(lines) + "\n"


def _code(text: str) -> str:
    """In a code span nothing is markup, a link or a mention; only the table's bar needs escaping."""
    text = " ".join(printable(text).split())[:_LONGEST_CELL].replace("|", "\\|")
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if text else ""
