"""Takes each change in a log through the stages, with the IR before it as the source."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Callable
from dataclasses import replace

from mlirguard.driver import compiling, sources
from mlirguard.driver.blame.diffs import short_diff
from mlirguard.driver.dumps.log import Change, State, changes_of, dumps_of
from mlirguard.driver.evidence import StageReport
from mlirguard.driver.judging import check_entry
from mlirguard.driver.options import Options
from mlirguard.driver.sources import Piece, Source
from mlirguard.driver.supervision import READING, Watch, for_each
from mlirguard.driver.verdict import fold
from mlirguard.driver.warming import warm_up_for
from mlirguard.ir.reading.modules import require_shallow
from mlirguard.ir.reading.parsing import ParseError
from mlirguard.ir.symbols import functions
from mlirguard.lifetimes import StaticOptions, analyze
from mlirguard.model import modules
from mlirguard.results import MENDABLE_RULES, Finding, GapKind, Location, Note, Result, Rule, Stage
from mlirguard.support import files
from mlirguard.support.errors import InputError, Unsupported
from mlirguard.support.wording import listed

Reader = Callable[[State], list[Source]]

# CI services put one before each line.
_TIME_STAMP = re.compile(r"^\[?\d{4}-\d\d-\d\dT[\d:.]+Z\]? ?", re.MULTILINE)


def check_log(watch: Watch, name: str, options: Options, data: bytes | None) -> list[Result]:
    with watch.step(READING):
        if data is None:
            data = files.read_bytes(name, options.max_file_bytes, "--max-file-bytes")
        text = _TIME_STAMP.sub("", files.decode(data, name))
        log = text.split("\n")
        if not (dumps := dumps_of(log)):
            raise InputError(
                f"{name}: holds no `IR Dump` banner; make the log with --mlir-print-ir-after-all"
            )
        changes = list(changes_of(log, [dump for dump in dumps if not dump.has_failed]))
    failures = [
        _failure(watch.result, dump.pass_name, Location(name, dump.line, 1, log[dump.line - 1]))
        for dump in dumps
        if dump.has_failed and Rule.PASS_FAILED not in options.ignore
    ]
    if not changes and not failures:
        message = "no dump differs from the one before it; add --mlir-print-ir-before-all to see the input"
        raise Unsupported(message, GapKind.NOTHING_TO_COMPARE)
    read = functools.partial(_sources, name=name, whole=text, options=options)
    with watch.step(READING):
        changes, last = _with_lowering_as_one(changes, read)
        ignore = options.ignore | (MENDABLE_RULES - _rules_broken(last, options))
    chosen = replace(options, only_new=True, dumps=False, against=name, ignore=ignore)
    warm_up_for(changes, options)
    results = for_each(
        watch,
        changes,
        functools.partial(_check_change, read=read, options=chosen),
        lambda blank, change: replace(blank, pipeline=", ".join(change.passes), chunk_line=change.dump.line),
    )
    if not results and not failures:
        raise InputError(f"{name}: no dump changes a function '{options.entry}'")
    return results + failures


def _sources(state: State, name: str, whole: str, options: Options) -> list[Source]:
    text = state.text()
    require_shallow(text, name, options.max_nesting)
    try:
        return sources.read_sources(Piece(name, text, whole), options)
    except ParseError as error:
        hint = "--mlir-print-op-generic and --mlir-print-ir-module-scope make each dump readable alone"
        raise Unsupported(f"a dump cannot be read: {error}; {hint}") from None


def _with_lowering_as_one(changes: list[Change], read: Reader) -> tuple[list[Change], list[Source]]:
    """The reference cannot run the LLVM dialect, so the passes that lower to it are judged together.

    Also gives the last IR before them.
    """
    with contextlib.suppress(Unsupported):
        for count in reversed(range(len(changes))):
            before, after = read(changes[count].before), read(changes[count].after)
            if not any(part.as_written.contents.uses("llvm") for part in after):
                return _merged(changes, count + 1), after
            if not any(part.as_written.contents.uses("llvm") for part in before):
                return _merged(changes, count), before
    return changes, []


def _merged(changes: list[Change], start: int) -> list[Change]:
    if not (tail := changes[start:]):
        return changes
    passes = tuple(dict.fromkeys(name for change in tail for name in change.passes))
    return [*changes[:start], Change(tail[-1].dump, tail[0].before, tail[-1].after, passes)]


def _rules_broken(last: list[Source], options: Options) -> frozenset[Rule]:
    if not last:
        return MENDABLE_RULES
    return frozenset(
        finding.rule
        for module in (part.as_written.module for part in last)
        for entry in modules.default_entries(module)
        for finding in analyze(module, entry, StaticOptions(options.pool)).findings
    )


def _check_change(watch: Watch, change: Change, read: Reader, options: Options) -> list[Result]:
    with watch.step(READING):
        before, after = read(change.before), read(change.after)
    wanted = options.entry or change.dump.function
    pairs = [
        (entry, source, _holder(after, entry, position))
        for position, source in enumerate(before)
        for entry in ([wanted] if wanted else modules.default_entries(source.linalg.module))
        if entry in functions(source.linalg.module) and change.dump.function in (None, entry)
    ]
    if not pairs and not options.entry:
        raise Unsupported("the dump before this one defines no func.func with a body")
    work = functools.partial(_check_pair, passes=change.passes, options=options)
    return for_each(watch, pairs, work, lambda blank, pair: replace(blank, entry=pair[0]))


def _holder(parts: list[Source], entry: str, position: int) -> Source:
    """The nested module that holds `entry`: the one in the same position, if it does."""
    ranked = [*parts[position : position + 1], *parts]
    return next((part for part in ranked if entry in functions(part.as_written.module)), ranked[0])


def _check_pair(
    watch: Watch, pair: tuple[str, Source, Source], passes: tuple[str, ...], options: Options
) -> list[Result]:
    entry, before, after = pair
    with watch.step("pipeline"):
        output = before.like_standard(after.as_written).snapshot if before.is_rewritten else after.linalg
        compilation = compiling.compiled_elsewhere(before.linalg, output, watch.remaining())
    assert compilation.form is not None
    if entry not in functions(compilation.form.buffers.module):
        raise Unsupported(f"this dump has no func.func '{entry}'")
    (result,) = check_entry(watch, entry, before, compilation, options)
    for position, finding in enumerate(result.findings):
        if len(passes) == 1:
            diff = short_diff(before.as_written.module, after.as_written.module, finding)
            result.findings[position] = replace(finding, pass_name=passes[0], diff=diff)
        else:
            note = Note(f"this was brought in by {listed(passes, 'or') or 'a pass that has no dump'}")
            result.findings[position] = replace(finding, notes=(*finding.notes, note))
    return [result]


def _failure(blank: Result, pass_name: str, place: Location) -> Result:
    message = f"the pass {pass_name} reported failure"
    finding = Finding(Rule.PASS_FAILED, Stage.PIPELINE, message, place, pass_name=pass_name)
    result = Result(blank.file, pipeline=pass_name, chunk_line=place.line)
    return fold(result, [StageReport(Stage.PIPELINE, [finding])])
