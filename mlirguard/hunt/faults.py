"""A program that failed, and the fault that it turns out to show."""

from __future__ import annotations

from mlirguard.hunt.examining import Effort, Specimen
from mlirguard.hunt.signatures import Signature, without_particulars
from mlirguard.pipeline.snapshot import PassFault
from mlirguard.results import Result
from mlirguard.support.records import dataclass


@dataclass(frozen=True)
class Hit:
    """A program that failed once. The signature's culprit is all that was run on it."""

    specimen: Specimen
    signature: Signature
    effort: Effort


@dataclass(frozen=True)
class Found:
    """A confirmed fault. The result's `file` is where its test belongs."""

    signature: Signature
    result: Result
    test: str
    # It is a fault of mlirguard, which shows with no pass.
    is_own: bool = False


def complaint_of(fault: PassFault) -> str:
    return without_particulars(fault.diagnostics[0].message) if fault.diagnostics else ""
