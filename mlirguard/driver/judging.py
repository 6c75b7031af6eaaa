"""The check of one module: compile it, take each entry through the stages, and blame."""

from __future__ import annotations

import functools
from dataclasses import replace

from mlirguard.driver import compiling, sources
from mlirguard.driver.compiling import Compilation
from mlirguard.driver.evidence import StageReport
from mlirguard.driver.identity import identify
from mlirguard.driver.last_judged import notes_on_last_judged
from mlirguard.driver.options import Options
from mlirguard.driver.sources import Source
from mlirguard.driver.stages.own_steps import judge
from mlirguard.driver.stages.plan import planned_stages
from mlirguard.driver.stages.subject import Subject
from mlirguard.driver.supervision import BLAMING, Watch, for_each
from mlirguard.driver.verdict import fold
from mlirguard.driver.warming import warm_up_for
from mlirguard.ir.locations import locate
from mlirguard.ir.symbols import functions
from mlirguard.model import modules
from mlirguard.results import Result, Stage, Verdict
from mlirguard.support.errors import InputError, Unsupported


def check_source(watch: Watch, source: Source, options: Options) -> list[Result]:
    result = watch.result
    with watch.step("pipeline"):
        try:
            entries = sources.entries_of(source.linalg.module, result.file, options)
        finally:
            result.notes += source.notes
        if len(entries) > 1 and not (options.inputs is None and options.expect is None):
            sources.only_entry_of(source.linalg.module, result.file, options)
        result.entry = entries[0] if len(entries) == 1 else None
        result.pipeline = compiling.chosen_pipeline(source, options)
    warm_up_for(entries, options)
    try:
        compilation = _compile(watch, source, options)
    except compiling.DefaultDeclined:
        if len(entries) == 1:
            raise
        # One function that cannot be bufferized must not keep the others unchecked.
        alone = functools.partial(_check_alone, source=source, options=options)
        return for_each(watch, entries, alone, lambda blank, entry: replace(blank, entry=entry))
    except Unsupported as error:
        for entry in entries:
            notes = notes_on_last_judged(watch, [error.gap], entry, source, options)
            result.notes += [f"in @{entry}, {note}" for note in notes] if len(entries) > 1 else notes
        raise
    if compilation.fault:
        return [_report_fault(watch, source, compilation, options)]
    work = functools.partial(_check_output, source=source, compilation=compilation, options=options)
    return for_each(watch, entries, work, lambda blank, entry: replace(blank, entry=entry))


def _check_output(
    watch: Watch, entry: str, source: Source, compilation: Compilation, options: Options
) -> list[Result]:
    try:
        (result,) = check_entry(watch, entry, source, compilation, options)
    except Unsupported as error:
        watch.result.notes += notes_on_last_judged(watch, [error.gap], entry, source, options)
        raise
    if result.verdict == Verdict.UNKNOWN:
        result.notes += notes_on_last_judged(watch, result.gaps, entry, source, options)
    return [result]


def _check_alone(watch: Watch, entry: str, source: Source, options: Options) -> list[Result]:
    alone = Source(
        source.linalg.with_module(modules.only_entry(source.linalg.module, entry)), options.timeout
    )
    compilation = _compile(watch, alone, options)
    if compilation.fault:
        return [_report_fault(watch, alone, compilation, options)]
    return check_entry(watch, entry, alone, compilation, options)


def _compile(watch: Watch, source: Source, options: Options) -> Compilation:
    if options.opt:
        # A tool that hangs is run again, a pass at a time, to find which one hangs.
        watch.restart_clock(factor=3)
    with watch.step("pipeline"):
        compilation = compiling.compile_source(source, watch.result.pipeline, options, watch.remaining())
    watch.result.notes += compilation.notes
    if compilation.form:
        output = compilation.unfinished or compilation.form.buffers
        watch.result.notes += output.notes
        watch.result.metrics.update(output.metrics)
        for name, seconds in (compilation.form.lowered or compilation.form.buffers).timings.items():
            watch.itemize("pipeline", name, seconds)
    return compilation


def _report_fault(watch: Watch, source: Source, compilation: Compilation, options: Options) -> Result:
    fault = compilation.fault
    assert fault is not None
    finding = compiling.finding_of(fault, options)
    function = next(iter(functions(source.linalg.module).values()))
    finding = replace(finding, location=finding.location or locate(function))
    if options.past_faults:
        identify([finding], source.linalg.module)
    result = watch.result = fold(watch.result, [StageReport(Stage.PIPELINE, [finding])])
    if options.full_blame:
        from mlirguard.driver.blame.passes import with_failing_part

        watch.restart_clock()
        with watch.step(BLAMING):
            result.findings[-1] = with_failing_part(finding, compilation, options)
    return result


def check_entry(
    watch: Watch, entry: str, source: Source, compilation: Compilation, options: Options
) -> list[Result]:
    form = compilation.form
    assert form is not None
    if entry not in functions(form.buffers.module):
        if options.against and not form.buffers.contents.uses("llvm"):
            raise InputError(f"{options.against}: defines no function '{entry}'")
        if not options.against:
            raise Unsupported(f"the pipeline's output has no func.func '{entry}'")
        form = compiling.Form(form.buffers, form.buffers)
    subject = Subject.of(source.linalg, entry, form, options, watch)
    is_source = not (compilation.steps or compilation.finishing or options.against)
    judging = judge
    if options.only_new:
        from mlirguard.driver.novelty import judge_news

        judging = judge_news
    subject, reports = judging(replace(subject, is_source=is_source), compilation)
    result = fold(watch.result, reports, planned_stages(options))
    subject.identify(result.findings)
    watch.result, watch.reports = result, []
    if options.artifacts:
        from mlirguard.driver.artifacts import keep_artifacts

        keep_artifacts(options.artifacts, result, source.linalg, subject.form, reports)
    if result.verdict == Verdict.FAIL and compilation.steps:
        from mlirguard.driver.blame.passes import blame_findings

        watch.restart_clock()
        with watch.step(BLAMING):
            blame_findings(result, reports, compilation, subject)
    return [result]
