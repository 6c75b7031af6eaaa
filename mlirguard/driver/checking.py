"""The check of one file, in its worker: find its modules, and judge each."""

from __future__ import annotations

import functools
import re
from dataclasses import replace

from mlirguard.driver import sources
from mlirguard.driver.job import Job
from mlirguard.driver.judging import check_source
from mlirguard.driver.options import Options
from mlirguard.driver.sources import Piece, Source
from mlirguard.driver.supervision import READING, Watch, for_each, rejected
from mlirguard.driver.warming import warm_up_for
from mlirguard.ir.reading.missing_weights import with_weights
from mlirguard.ir.reading.parsing import ParseError
from mlirguard.ir.reading.text import expects_error
from mlirguard.pipeline import loading
from mlirguard.results import Gap, Result
from mlirguard.support import importing
from mlirguard.support.errors import InputError, Unsupported


class _LacksTheEntry(Result):
    """Of a module that `--entry` does not mean. One that could not be read may well be meant."""


def check_job(watch: Watch, job: Job) -> list[Result]:
    options = job.options
    if isinstance(job.refusal, Gap):
        raise Unsupported.of(job.refusal)
    if job.refusal:
        raise InputError(job.refusal)
    if options.dumps:
        from mlirguard.driver.dumps.judging import check_log

        return check_log(watch, job.file, options, job.content)
    if job.is_pytorch:
        with watch.step("loading"), importing.quickly():
            from mlirguard.driver.pytorch import check_factory

        return check_factory(watch, job.file, options)
    if options.pipeline:
        loading.load(options.pipeline)
    if options.inputs is None:
        inputs, expected = job.data_beside()
        expected = expected if options.expect is None else None
        options = replace(options, inputs=inputs, expect=expected or options.expect)
        watch.result.notes += [
            f"using {path}" for path in (inputs, expected) if path and not options.static_only
        ]
    with watch.step(READING):
        pieces = sources.read_pieces(job.file, options, job.content)
    if options.only_new:
        pieces = [piece for piece in pieces if not expects_error(str(piece.content))]
    if options.entry is not None and len(pieces) > 1:
        mention = re.compile(rf'[@"]{re.escape(options.entry)}(?![\w$.])')
        pieces = [piece for piece in pieces if mention.search(str(piece.content))] or pieces[:1]
    work = functools.partial(_check_piece, options=options)
    warm_up_for(pieces, options)
    results = for_each(
        watch, pieces, work, lambda blank, piece: replace(blank, chunk_line=piece.first_line), options.workers
    )
    return [result for result in results if not isinstance(result, _LacksTheEntry)] or [
        Result(**vars(results[0]))
    ]


def _check_piece(watch: Watch, piece: Piece, options: Options) -> list[Result]:
    with watch.step(READING):
        # Another file, or the user's own outputs, would not know weights that we made up.
        stands_alone = options.expect is None and not (options.against or options.reference)
        if isinstance(piece.content, str) and stands_alone:
            text, notes = with_weights(piece.content, options.seed, options.max_tensor_bytes)
            piece = piece._replace(content=text)
            watch.result.notes += notes
            options = replace(options, has_made_up_weights=bool(notes))
        try:
            found = sources.read_sources(piece, options)
        except ParseError as error:
            watch.result.diagnostics = list(error.diagnostics)
            raise
    return for_each(watch, found, functools.partial(_check_source, options=options), lambda blank, _: blank)


def _check_source(watch: Watch, source: Source, options: Options) -> list[Result]:
    try:
        return check_source(watch, source, options)
    except sources.NoSuchEntry as error:
        return [_LacksTheEntry(**vars(rejected(watch.result, str(error))))]
