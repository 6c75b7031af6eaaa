"""The check of one file, in its worker: find its modules, and judge each."""

from __future__ import annotations

import functools
import re
from dataclasses import replace

from mlirguard.driver import sources
from mlirguard.driver.job import Job
from mlirguard.driver.judging import check_source
from mlirguard.driver.options import Options
from mlirguard.driver.sources import Piece
from mlirguard.driver.supervision import READING, Watch, for_each
from mlirguard.ir.reading.parsing import ParseError
from mlirguard.pipeline import loading
from mlirguard.results import Result, Verdict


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
