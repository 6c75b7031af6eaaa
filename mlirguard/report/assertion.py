"""A report as the failure of a test."""

from __future__ import annotations

import click

from mlirguard.report.text import render_result
from mlirguard.results import Report, Verdict


def assert_passes(report: Report) -> None:
    """Raise AssertionError, with the report as text, unless the verdict is `pass`."""
    __tracebackhide__ = True
    if report.verdict != Verdict.PASS:
        shown = [click.unstyle(render_result(r)) for r in report.results if r.verdict != Verdict.PASS]
        raise AssertionError("\n".join([f"mlirguard: {report.verdict}", *shown]))
