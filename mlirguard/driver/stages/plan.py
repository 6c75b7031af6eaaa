"""Which stages a subject goes through, and in what order."""

from __future__ import annotations

from dataclasses import replace

from mlirguard.driver.evidence import StageReport
from mlirguard.driver.options import Options
from mlirguard.driver.stages.static import static
from mlirguard.driver.stages.subject import Subject
from mlirguard.results import CHECK_STAGES, LIFETIME_RULES, Rule, Stage
from mlirguard.support import importing


def planned_stages(options: Options) -> tuple[Stage, ...]:
    """Those that must pass for the check to."""
    if options.static_only:
        return (Stage.STATIC,)
    return (Stage.STATIC, Stage.EXECUTE) if Rule.MISMATCH in options.ignore else CHECK_STAGES


def run_stages(subject: Subject) -> list[StageReport]:
    options, proof = subject.options, static(subject)
    reports = [proof]
    # Now, since a run may be the end of this process.
    subject.identify(proof.findings)
    if options.static_only:
        return reports
    with importing.quickly():
        from mlirguard.driver.stages.dynamic import excuse_undefined_source, run_and_compare

    rules = {finding.rule for finding in proof.findings}
    if options.past_order and Rule.LIFO_ORDER in rules:
        options = replace(options, ignore=options.ignore | {Rule.LIFO_ORDER})
    if options.past_faults:
        # The proof names every fault of these rules, so the runs are to look for the others.
        options = replace(options, ignore=options.ignore | (rules & LIFETIME_RULES))
    # An index that the source already has out of bounds is no fault of the compiled form.
    if Rule.OUT_OF_BOUNDS in rules and not subject.is_source and (excuse := excuse_undefined_source(subject)):
        proof.findings = [finding for finding in proof.findings if finding.rule != Rule.OUT_OF_BOUNDS]
        reports.append(excuse)
    known = tuple(finding for report in reports for finding in report.findings)
    goes_on = options.keep_going or options.past_faults
    if goes_on or all(f.rule == Rule.LEAK or f.rule in options.ignore for f in known):
        reports += run_and_compare(replace(subject, options=options, known=known))
    return reports
