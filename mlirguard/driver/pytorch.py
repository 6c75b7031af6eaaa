"""Checks a PyTorch model: its export goes through the usual stages, and is also held to eager."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mlirguard import plugins
from mlirguard.driver.judging import check_source
from mlirguard.driver.options import Options
from mlirguard.driver.sources import Source
from mlirguard.driver.stages.source_faults import SOURCE_DIFFERS, is_in_source
from mlirguard.driver.supervision import Watch
from mlirguard.frontends.pytorch import export
from mlirguard.ir.reading.parsing import parse
from mlirguard.pipeline.snapshot import Snapshot
from mlirguard.results import Finding, Note, Result, Stage
from mlirguard.support.errors import InputError

_FRONT_END = Note(
    "the export to linalg already differs from eager, so the fault is the front end's, not the pipeline's"
)


def check_factory(watch: Watch, reference: str, options: Options) -> list[Result]:
    """`file.py:factory` returns `(model, args)` or `(model, args, dynamic_shapes)`."""
    factory = plugins.load_function(reference)
    with watch.step("export"):
        try:
            made = factory()
        except Exception as error:
            raise InputError(f"{reference}: {type(error).__name__}: {error}") from None
    if not isinstance(made, tuple | list) or len(made) not in (2, 3):
        raise InputError(f"{reference}: must return (model, args) or (model, args, dynamic_shapes)")
    return check_model(watch, made[0], made[1], made[2] if len(made) == 3 else None, options)


def check_model(
    watch: Watch, model: Any, args: Sequence[Any], dynamic_shapes: Any, options: Options
) -> list[Result]:
    with watch.step("export"):
        exported = export(model, args, dynamic_shapes)
        source = Source(Snapshot.of(parse(exported.text, watch.result.file)), options.timeout)
    if options.inputs is None:
        strides = {**exported.strides, **options.arg_strides}
        options = replace(options, inputs=exported.arguments, expect=exported.eager, arg_strides=strides)
    if options.arg_strides and options.pipeline is None and options.against is None:
        options = replace(options, pipeline="strided")
        watch.result.notes.append("an example input is not contiguous, so the pipeline is `strided`")
    results = check_source(watch, source, options)
    for result in results:
        result.findings = [_told_apart(finding) for finding in result.findings]
    return results


def _told_apart(finding: Finding) -> Finding:
    """Eager ran on these very inputs, so an export that is undefined on them is wrong too."""
    if not is_in_source(finding) or finding.stage != Stage.COMPARE:
        return finding
    notes = (*(note for note in finding.notes if note != SOURCE_DIFFERS), _FRONT_END)
    return replace(finding, notes=notes, details={**finding.details, "front_end": True})
