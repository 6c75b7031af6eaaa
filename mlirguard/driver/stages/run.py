"""The run stage: what goes wrong while the entry runs."""

from __future__ import annotations

from dataclasses import replace

from mlirguard.driver.evidence import Attempt
from mlirguard.driver.stages.bench import Bench
from mlirguard.jit import Run
from mlirguard.results import LIFETIME_RULES, Finding, Gap, GapKind, Note, Rule
from mlirguard.support import worker
from mlirguard.support.errors import Unsupported
from mlirguard.support.wording import counted

# The reference and the comparison then leave tens of megabytes of freed arrays behind.
_HEAVY_WORK = 10**10


def run(bench: Bench, attempt: Attempt) -> Run:
    if attempt.trial is not None and attempt.trial.expected.work > _HEAVY_WORK:
        worker.return_freed_memory()
    try:
        done = bench.engine.run(attempt)
    except Unsupported as error:
        done = Run(gaps=[error.gap])
    _count(bench, attempt, done)
    findings, gaps = _with_promises(bench, attempt, done), list(done.gaps)
    if attempt.trial is None and bench.oracle.chooses_inputs:
        # Nothing says that these inputs keep the source defined, which excuses all but the lifetimes.
        gaps += [
            Gap(GapKind.NO_VALID_INPUTS, f"on inputs that may not be valid: {f.message}", None, f.location)
            for f in findings
            if f.rule not in LIFETIME_RULES
        ]
        findings = [finding for finding in findings if finding.rule in LIFETIME_RULES]
    if attempt.variation is not None:
        note = Note(f"only with {attempt.variation.label}")
        findings = [replace(f, notes=(*f.notes, note)) if f.rule != Rule.LEAK else f for f in findings]
    bench.report(findings, attempt)
    gaps += [
        Gap(GapKind.IGNORED_FAULT, f"the run stopped at an ignored fault: {f.message}", None, f.location)
        for f in findings
        if f.rule in bench.subject.options.ignore and not done.outputs
    ]
    bench.execution.gaps += gaps
    bench.assume(*done.assumptions, *bench.auditor.assumptions, *bench.stack.assumptions)
    bench.execution.evidence.notes = list(dict.fromkeys([*bench.execution.evidence.notes, *done.notes]))
    bench.is_over |= bool(gaps)
    return done


def _with_promises(bench: Bench, attempt: Attempt, done: Run) -> list[Finding]:
    """The run's findings, and any on its stack or its claims. Those explain a crash, and take its place."""
    trial, ignored = attempt.trial, bench.subject.options.ignore
    if trial is None or attempt.variation is not None:
        return done.findings
    found = [] if Rule.STACK_GROWTH in ignored else bench.stack.findings(trial, done)
    is_explained = any(finding.rule not in (Rule.CRASH, Rule.LEAK, *ignored) for finding in done.findings)
    if not (found or is_explained or Rule.BROKEN_PROMISE in ignored):
        found = bench.auditor.findings(trial)
    return [*found, *(finding for finding in done.findings if not found or finding.rule != Rule.CRASH)]


def _count(bench: Bench, attempt: Attempt, done: Run) -> None:
    evidence = bench.execution.evidence
    if bench.subject.options.artifacts:
        evidence.last_run = (attempt, done)
    if attempt.variation is not None:
        bench.variations[attempt.variation.label] = None
    bench.source_order.count(attempt)
    evidence.input_kinds += attempt.trial.kinds if attempt.trial else ()
    runs = evidence.metrics["runs"] = evidence.metrics.get("runs", 0) + 1
    evidence.summary = counted(runs, bench.engine.kind_of_run)
    evidence.summary += f", also with {'; '.join(bench.variations)}" if bench.variations else ""
    if not bench.subject.interpreted:
        peak = max(evidence.metrics.get("pool_peak_bytes", 0), done.pool_peak_bytes)
        evidence.metrics["pool_peak_bytes"] = peak
        evidence.summary += f"; pool peak {counted(peak, 'byte')}"
