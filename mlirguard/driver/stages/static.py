"""The static stage."""

from __future__ import annotations

import contextlib

from mlirguard.driver.options import Options
from mlirguard.ir.bindings import Module
from mlirguard.lifetimes import StaticOptions, StaticReport, analyze
from mlirguard.results import Pool, Result, Rule, Stage, Status
from mlirguard.support.errors import Unsupported
from mlirguard.support.wording import counted, listed

_CLAIMS = {
    Rule.LIFO_ORDER: "out-of-order free",
    Rule.LEAK: "leak",
    Rule.DOUBLE_FREE: "double free",
    Rule.INVALID_FREE: "invalid free",
    Rule.USE_AFTER_FREE: "use after free",
}


def static_report(module: Module, entry: str, options: Options) -> StaticReport:
    return analyze(
        module, entry, StaticOptions(options.pool, options.alloc_op, options.free_op, options.ignore)
    )


def prove(result: Result, module: Module, entry: str, options: Options) -> None:
    report = static_report(module, entry, options)
    result.findings += [finding for finding in report.findings if finding.rule not in options.ignore]
    if options.timeline:
        _attach_timeline(result, module, entry)
    result.reasons += report.reasons
    result.heap_sites = report.heap_sites
    result.notes += report.assumptions
    if result.findings or report.reasons:
        result.stages[Stage.STATIC] = Status.FAIL if result.findings else Status.UNKNOWN
        return
    result.stages[Stage.STATIC] = Status.PASS
    left_out = options.ignore | ({Rule.LIFO_ORDER} if options.pool == Pool.NONE else set())
    claims = [claim for rule, claim in _CLAIMS.items() if rule not in left_out]
    proven = f"no {listed(claims, 'or')} on any path" if claims else "every rule is ignored"
    sites = f"{counted(report.pooled_sites, 'pooled allocation')}, {counted(report.free_sites, 'free')}"
    result.summaries[Stage.STATIC] = f"{proven} ({sites})"


def _attach_timeline(result: Result, module: Module, entry: str) -> None:
    for finding in result.findings:
        if finding.rule in _CLAIMS:
            from mlirguard.flow.layout_in_time import timeline

            with contextlib.suppress(Unsupported):
                finding.details["timeline"] = timeline(module, entry).to_json()
            return
