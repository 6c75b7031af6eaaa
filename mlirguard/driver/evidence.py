"""What a stage hands back: its findings and gaps, and what they rest on."""

from __future__ import annotations

from dataclasses import field
from typing import TYPE_CHECKING

from mlirguard.results import Finding, Gap, HeapSite, Stage, Status
from mlirguard.support.records import dataclass

if TYPE_CHECKING:
    from mlirguard.ir.types import Array
    from mlirguard.jit import Run, Variation
    from mlirguard.model.trial import Trial


@dataclass(frozen=True)
class Attempt:
    """One way to run the entry. `trial` is None where the reference has no answer."""

    arguments: list[Array]
    trial: Trial | None = None
    variation: Variation | None = None
    # Fresh memory holds other bytes.
    refill: bool = False
    # The fault shows only in an intermediate value.
    is_stepwise: bool = False


@dataclass
class Evidence:
    # What the stage established, in a line. A stage without one has not passed.
    summary: str = ""
    metrics: dict[str, float] = field(default_factory=dict)
    input_kinds: list[str] = field(default_factory=list)
    heap_sites: list[HeapSite] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # What was proved of the values, or else what stood in the way.
    proof: str | None = None
    is_proved: bool = False
    # The run that showed each finding.
    witnesses: dict[Finding, Attempt] = field(default_factory=dict)
    # For --artifacts: the run that failed, or else the last one.
    last_run: tuple[Attempt, Run] | None = None


@dataclass
class StageReport:
    stage: Stage
    findings: list[Finding] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    evidence: Evidence = field(default_factory=Evidence)

    @property
    def status(self) -> Status:
        if self.findings or self.gaps:
            return Status.FAIL if self.findings else Status.UNKNOWN
        return Status.PASS if self.evidence.summary else Status.SKIPPED
