"""Faults that the reference shows in the source itself, for which no pass is to blame."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from mlirguard.driver.stages.subject import Subject
from mlirguard.results import Finding, Gap, GapKind, Note, Rule, Stage

if TYPE_CHECKING:
    from mlirguard.ir.evaluation import UndefinedBehaviour, UninitializedRead

SOURCE_DIFFERS = Note("the reference agrees with the compiled code, so the source itself differs")
_IN_SOURCE = "in_source"


def is_in_source(finding: Finding) -> bool:
    return _IN_SOURCE in finding.details


def as_source_differs(finding: Finding) -> Finding:
    return _in_source(replace(finding, notes=(*finding.notes, SOURCE_DIFFERS)))


def read_before_written(read: UninitializedRead) -> Finding:
    message = f"{read.name or 'a buffer'} is read before it is written, and an output depends on it"
    notes = (Note("allocated here", read.allocation),) if read.allocation else ()
    return _in_source(
        Finding(Rule.UNINITIALIZED_READ, Stage.EXECUTE, message, read.location, notes, read.allocation)
    )


def as_gap(undefined: UndefinedBehaviour) -> Gap | None:
    """What depends on the NaN or the zero that a target picks is no fault, though it cannot be checked."""
    if undefined.kind != "unspecified-value":
        return None
    return Gap(GapKind.UNSUPPORTED, str(undefined), None, undefined.location)


def undefined_source(subject: Subject, undefined: UndefinedBehaviour) -> Finding | Gap:
    """A gap where the finding is ignored, or an earlier stage has it under its own rule."""
    if gap := as_gap(undefined):
        return gap
    inputs = "the given inputs" if subject.oracle().given else "any input"
    message = f"the source is undefined on {inputs}: {undefined}"
    if subject.options.has_made_up_weights:
        return Gap(GapKind.NO_VALID_INPUTS, f"with made-up constants, {message}", None, undefined.location)
    if Rule.UNDEFINED_SOURCE in subject.options.ignore or any(
        f.rule == undefined.kind for f in subject.known
    ):
        return Gap(GapKind.NO_VALID_INPUTS, message, None, undefined.location)
    return _in_source(Finding(Rule.UNDEFINED_SOURCE, Stage.COMPARE, message, undefined.location))


def _in_source(finding: Finding) -> Finding:
    return replace(finding, details={**finding.details, _IN_SOURCE: True})
