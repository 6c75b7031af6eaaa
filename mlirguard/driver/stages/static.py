"""The static stage: what can be shown of the buffers for all inputs."""

from __future__ import annotations

import contextlib

from mlirguard.driver.evidence import StageReport
from mlirguard.driver.stages.subject import Subject
from mlirguard.ir.symbols import functions
from mlirguard.lifetimes import StaticOptions, analyze
from mlirguard.results import Finding, Gap, GapKind, Pool, Rule, Stage
from mlirguard.support.errors import Unsupported
from mlirguard.support.wording import counted, listed

_CLAIMS = {
    Rule.LIFO_ORDER: "out-of-order free",
    Rule.LEAK: "leak",
    Rule.DOUBLE_FREE: "double free",
    Rule.INVALID_FREE: "invalid free",
    Rule.USE_AFTER_FREE: "use after free",
}


def static(subject: Subject) -> StageReport:
    report, options, module = subject.new_report(Stage.STATIC), subject.options, subject.form.buffers.module
    if subject.entry not in functions(module):
        message = f"{options.against} is in the LLVM dialect, where buffers cannot be analysed"
        report.gaps.append(Gap(GapKind.UNSUPPORTED, message))
        return report
    with subject.watch.step("static"):
        proof = analyze(
            module,
            subject.entry,
            StaticOptions(
                options.pool,
                ignored=options.ignore,
                past_faults=options.past_faults,
                may_alias=options.may_alias,
            ),
        )
        report.findings += [finding for finding in proof.findings if finding.rule not in options.ignore]
        if options.timeline:
            _attach_timeline(report.findings, subject)
    report.gaps, report.assumptions = proof.gaps, proof.assumptions
    left_out = options.ignore | ({Rule.LIFO_ORDER} if options.pool == Pool.NONE else set())
    claims = [claim for rule, claim in _CLAIMS.items() if rule not in left_out]
    proven = f"no {listed(claims, 'or')} on any path" if claims else "every rule is ignored"
    sites = f"{counted(proof.pooled_sites, 'pooled allocation')}, {counted(proof.free_sites, 'free')}"
    report.evidence.summary, report.evidence.heap_sites = f"{proven} ({sites})", proof.heap_sites
    return report


def _attach_timeline(findings: list[Finding], subject: Subject) -> None:
    for finding in findings:
        if finding.rule in _CLAIMS:
            from mlirguard.flow.layout_in_time import timeline

            with contextlib.suppress(Unsupported):
                finding.details["timeline"] = timeline(subject.form.buffers.module, subject.entry).to_json()
            return
