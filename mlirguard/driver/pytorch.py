"""Checks a PyTorch model: its export goes through the usual stages, and is also held to eager."""

from __future__ import annotations

from dataclasses import replace

from mlirguard import plugins
from mlirguard.driver.judging import check_source
from mlirguard.driver.options import Options
from mlirguard.driver.sources import Source
from mlirguard.driver.stages.source_faults import SOURCE_DIFFERS, is_in_source
from mlirguard.driver.supervision import Watch
from mlirguard.frontends.pytorch import Export, export
from mlirguard.pipeline.snapshot import Snapshot
from mlirguard.results import Finding, Note, Result, Stage
from mlirguard.support import importing
from mlirguard.support.errors import InputError

_FRONT_END = Note(
    "the export to linalg already differs from eager, so the fault is the front end's, not the pipeline's"
)


def check_factory(watch: Watch, reference: str, options: Options) -> list[Result]:
    """`file.py:factory` returns `(model, args)` or `(model, args, dynamic_shapes)`."""
    return check_export(watch, export_factory(watch, reference), options)


def export_factory(watch: Watch, reference: str) -> Export:
    with watch.step("loading"), importing.quickly():
        factory = plugins.load_function(reference)
        try:
            made = factory()
        except Exception as error:
            raise InputError(f"{reference}: {type(error).__name__}: {error}") from None
    if not isinstance(made, tuple | list) or len(made) not in (2, 3):
        raise InputError(f"{reference}: must return (model, args) or (model, args, dynamic_shapes)")
    with watch.step("export"):
        return export(*made, apart=True)


def with_examples(options: Options, exported: Export) -> Options:
    if options.inputs is None:
        strides = {**exported.strides, **options.arg_strides}
        options = replace(options, inputs=exported.arguments, arg_strides=strides)
    if options.arg_strides and options.pipeline is None and options.against is None:
        return replace(options, pipeline="strided")
    return options


def check_export(watch: Watch, exported: Export, given: Options) -> list[Result]:
    options = with_examples(given, exported)
    if options.pipeline != given.pipeline:
        watch.result.notes.append("an example input is not contiguous, so the pipeline is `strided`")
    if given.inputs is None and exported.expected is None:
        watch.result.assumptions.append("the export is right: eager draws other random numbers")
    elif given.inputs is None:
        options = replace(options, expect=exported.expected)
    results = check_source(watch, Source(Snapshot.of(exported.module), options.timeout), options)
    for result in results:
        result.findings = [_told_apart(finding) for finding in result.findings]
    return results


def _told_apart(finding: Finding) -> Finding:
    """Eager ran on these very inputs, so an export that is undefined on them is wrong too."""
    if not is_in_source(finding) or finding.stage != Stage.COMPARE:
        return finding
    notes = (*(note for note in finding.notes if note != SOURCE_DIFFERS), _FRONT_END)
    return replace(finding, notes=notes, details={**finding.details, "front_end": True})
