"""The check of one file, in its worker: read, compile, analyse, run, blame."""

from __future__ import annotations

import functools
import re
from dataclasses import replace

from mlirguard.driver import compiling, sources
from mlirguard.driver.compiling import Compilation
from mlirguard.driver.job import Job
from mlirguard.driver.options import Options
from mlirguard.driver.sources import Piece, Source
from mlirguard.driver.stages.static import prove
from mlirguard.driver.supervision import BLAMING, READING, Watch, for_each, settled
from mlirguard.ir.locations import locate
from mlirguard.ir.reading.parsing import ParseError
from mlirguard.ir.symbols import functions
from mlirguard.model import modules
from mlirguard.pipeline import loading
from mlirguard.results import Result, Rule, Verdict
from mlirguard.support import importing
from mlirguard.support.errors import InputError, Unsupported


def check_job(watch: Watch, job: Job) -> list[Result]:
    options = job.options
    if job.is_pytorch:
        from mlirguard.driver.pytorch import check_factory

        return check_factory(watch, job.file, options)
    if options.pipeline:
        loading.load(options.pipeline)
    if options.inputs is None:
        inputs, expected = job.data_beside()
        options = replace(
            options, inputs=inputs, expect=expected if options.expect is None else options.expect
        )
        watch.result.notes += [
            f"using {path}" for path in (inputs, expected) if path and not options.static_only
        ]
    with watch.step(READING):
        pieces = sources.read_pieces(job.file, options, job.content)
    if options.entry is not None and len(pieces) > 1:
        mention = re.compile(rf'[@"]{re.escape(options.entry)}(?![\w$.])')
        pieces = [piece for piece in pieces if mention.search(str(piece.content))] or pieces[:1]
    work = functools.partial(_check_piece, options=options)
    results = for_each(watch, pieces, work, lambda blank, piece: replace(blank, chunk_line=piece.first_line))
    if options.entry is None:
        return results
    return [result for result in results if not _lacks_the_entry(result)] or results[:1]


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
    try:
        compilation = _compile(watch, source, options)
    except compiling.CannotFinish:
        if len(entries) == 1:
            raise
        # One function that cannot be bufferized must not keep the others unchecked.
        alone = functools.partial(_check_alone, source=source, options=options)
        return for_each(watch, entries, alone, lambda blank, entry: replace(blank, entry=entry))
    if compilation.fault:
        return [_report_fault(watch, source, compilation, options)]
    work = functools.partial(_check_entry, source=source, compilation=compilation, options=options)
    return for_each(watch, entries, work, lambda blank, entry: replace(blank, entry=entry))


def _lacks_the_entry(result: Result) -> bool:
    """False for a module that could not be parsed or lowered, which may well define it."""
    return result.entry is None and result.verdict == Verdict.ERROR and not result.diagnostics


def _check_piece(watch: Watch, piece: Piece, options: Options) -> list[Result]:
    with watch.step(READING):
        try:
            found = sources.read_sources(piece, options)
        except ParseError as error:
            watch.result.diagnostics = list(error.diagnostics)
            raise
    return for_each(watch, found, functools.partial(check_source, options=options), lambda blank, _: blank)


def _check_alone(watch: Watch, entry: str, source: Source, options: Options) -> list[Result]:
    alone = Source(
        source.linalg.with_module(modules.only_entry(source.linalg.module, entry)), options.timeout
    )
    compilation = _compile(watch, alone, options)
    if compilation.fault:
        return [_report_fault(watch, alone, compilation, options)]
    return _check_entry(watch, entry, alone, compilation, options)


def _compile(watch: Watch, source: Source, options: Options) -> Compilation:
    if options.opt:
        # A tool that hangs is run again, a pass at a time, to find which one hangs.
        watch.restart_clock(factor=3)
    with watch.step("pipeline"):
        compilation = compiling.compile_source(source, watch.result.pipeline, options, watch.remaining())
    watch.result.notes += compilation.notes
    if compilation.form:
        watch.result.notes += compilation.form.buffers.notes
        watch.result.metrics.update(compilation.form.buffers.metrics)
        for name, seconds in (compilation.form.lowered or compilation.form.buffers).timings.items():
            watch.itemize("pipeline", name, seconds)
    return compilation


def _report_fault(watch: Watch, source: Source, compilation: Compilation, options: Options) -> Result:
    result, fault = watch.result, compilation.fault
    assert fault is not None
    if fault.rule is None:
        raise Unsupported(f"{fault} ({options.timeout:g} s); raise the limit with --timeout")
    if fault.rule in options.ignore:
        raise Unsupported(str(fault))
    finding = fault.finding()
    function = next(iter(functions(source.linalg.module).values()))
    result.findings.append(replace(finding, location=finding.location or locate(function)))
    if options.full_blame:
        from mlirguard.driver.blame.passes import failing_inner_pass

        watch.restart_clock()
        with watch.step(BLAMING):
            result.findings[-1] = replace(
                result.findings[-1], inner_pass=failing_inner_pass(compilation, options)
            )
    return settled(result)


def _check_entry(
    watch: Watch, entry: str, source: Source, compilation: Compilation, options: Options
) -> list[Result]:
    result, form = watch.result, compilation.form
    assert form is not None
    if entry not in functions(form.buffers.module):
        if options.against and not form.buffers.contents.ops["llvm.func"]:
            raise InputError(f"{options.against}: defines no function '{entry}'")
        if not options.against:
            raise Unsupported(f"the pipeline's output has no func.func '{entry}'")
        form = compiling.Form(form.buffers, form.buffers)
        result.reasons.append(f"{options.against} is in the LLVM dialect, where buffers cannot be analysed")
    else:
        with watch.step("static"):
            prove(result, form.buffers.module, entry, options)

    execution, as_given = None, options
    if not options.static_only:
        with importing.quickly():
            from mlirguard.driver.stages.execution import Execution

        if options.past_order and any(finding.rule == Rule.LIFO_ORDER for finding in result.findings):
            options = replace(options, ignore=options.ignore | {Rule.LIFO_ORDER})
        execution = Execution(watch, source.linalg.module, entry, options)
        execution.excuse_undefined_source(bool(compilation.steps or options.against))
        if options.keep_going or all(
            f.rule == Rule.LEAK or f.rule in options.ignore for f in result.findings
        ):
            execution.check(form)
    if options.artifacts:
        from mlirguard.driver.artifacts import keep_artifacts

        keep_artifacts(options.artifacts, result, source.linalg, form, execution)
    if settled(result).verdict == Verdict.FAIL and compilation.steps:
        from mlirguard.driver.blame.passes import blame_findings

        watch.restart_clock()
        with watch.step(BLAMING):
            blame_findings(result, compilation, entry, execution, as_given)
    return [result]
