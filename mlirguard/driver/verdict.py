"""Folds the stages' reports into a result. No verdict of a check is given anywhere else."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import TypeVar

from mlirguard.driver.evidence import StageReport
from mlirguard.results import CHECK_STAGES, Finding, Gap, GapKind, Result, Rule, Stage, Status, Verdict

T = TypeVar("T")

_MILDEST_FIRST = (Status.SKIPPED, Status.PASS, Status.UNKNOWN, Status.FAIL)


def fold(result: Result, reports: Iterable[StageReport], planned: Collection[Stage] = CHECK_STAGES) -> Result:
    """`result` with what `reports` say. It passes only if each planned stage says what it established."""
    result = recorded(result, reports)
    if result.findings:
        return replace(result, verdict=Verdict.FAIL)
    if result.errors:
        return replace(result, verdict=Verdict.ERROR)
    gaps = result.gaps or [
        Gap(GapKind.INTERNAL_ERROR, f"internal error: the {stage} stage did not report")
        for stage in planned
        if result.stages[stage] != Status.PASS
    ]
    return replace(result, gaps=gaps, verdict=Verdict.UNKNOWN if gaps else Verdict.PASS)


def recorded(result: Result, reports: Iterable[StageReport]) -> Result:
    """`result` with what `reports` say so far, and no verdict yet."""
    for report in reports:
        evidence, stages, summaries = report.evidence, dict(result.stages), dict(result.summaries)
        if report.stage in stages:
            stages[report.stage] = max(stages[report.stage], report.status, key=_MILDEST_FIRST.index)
            summaries[report.stage] = evidence.summary or summaries.get(report.stage, "")
        result = replace(
            result,
            stages=stages,
            summaries={stage: text for stage, text in summaries.items() if stages[stage] == Status.PASS},
            findings=[*result.findings, *_news(report.findings, result.findings)],
            gaps=_joined(result.gaps, report.gaps),
            assumptions=_joined(result.assumptions, report.assumptions),
            heap_sites=[*result.heap_sites, *evidence.heap_sites],
            input_kinds=_joined(result.input_kinds, evidence.input_kinds),
            notes=[*result.notes, *evidence.notes],
            metrics=result.metrics | evidence.metrics,
        )
        if stages[Stage.COMPARE] != Status.PASS:
            result = replace(result, values=None, proof=None)
        elif report.stage == Stage.COMPARE:
            result = replace(
                result, values="proved" if evidence.is_proved else "tested", proof=evidence.proof
            )
    return result


def _news(findings: list[Finding], known: list[Finding]) -> list[Finding]:
    """The proof names every leak, so a run's add nothing to it."""
    has_leaks = any(finding.rule == Rule.LEAK for finding in known)
    return [f for f in findings if f not in known and not (has_leaks and f.rule == Rule.LEAK)]


def _joined(these: Iterable[T], those: Iterable[T]) -> list[T]:
    return list(dict.fromkeys([*these, *those]))
