"""What a stage is asked about."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

from mlirguard.driver.compiling import Form
from mlirguard.driver.evidence import Attempt, StageReport
from mlirguard.driver.identity import identify
from mlirguard.driver.options import Options
from mlirguard.driver.supervision import Watch
from mlirguard.model.modules import keeps_state
from mlirguard.ops import Role
from mlirguard.ops.scaling import depends_on_vscale
from mlirguard.pipeline.snapshot import Snapshot
from mlirguard.results import Finding, Stage
from mlirguard.support import importing
from mlirguard.support.records import dataclass

if TYPE_CHECKING:
    from mlirguard.driver.stages.oracle import Oracle
    from mlirguard.driver.stages.specification import Specification


@dataclass(frozen=True)
class Subject:
    """One form of one entry. `replace` gives another form of it, which shares the oracle."""

    source: Snapshot
    entry: str
    form: Form
    options: Options
    watch: Watch
    # Made on first use: the static stage needs neither it nor NumPy.
    oracle: Callable[[], Oracle]
    # The form is the source itself, and not what a pass or another compiler made of it.
    is_source: bool = False
    # What earlier stages found.
    known: tuple[Finding, ...] = ()
    # Make this one run, and seek no cause for what it shows.
    witness: Attempt | None = None
    # Run the form with the reference, in this order of sums, and not with the JIT.
    interpreted: Literal["fast", "written"] | None = None
    # What the stages find may be the fault of our own finishing, so none of it counts yet.
    is_provisional: bool = False
    # What the source means as it was written, if the lowering of its front end is under test.
    specification: Specification | None = None

    @classmethod
    def of(cls, source: Snapshot, entry: str, form: Form, options: Options, watch: Watch) -> Subject:
        @functools.cache
        def oracle() -> Oracle:
            with importing.quickly():
                from mlirguard.driver.stages.oracle import Oracle

            return Oracle(source.module, entry, options)

        return cls(source, entry, form, options, watch, oracle)

    @functools.cached_property
    def has_state(self) -> bool:
        return any(
            each.contents.having(Role.VARIABLE) and keeps_state(each.module) for each in self._both_sides
        )

    @functools.cached_property
    def depends_on_vscale(self) -> bool:
        return any(
            (each.contents.uses("vector") or each.contents.uses("llvm")) and depends_on_vscale(each.module)
            for each in self._both_sides
        )

    @property
    def _both_sides(self) -> tuple[Snapshot, Snapshot]:
        return self.source, self.form.lowered or self.form.buffers

    def identify(self, findings: list[Finding]) -> None:
        if self.options.past_faults:
            identify(findings, self.source.module, self.form.buffers.module)

    def new_report(self, stage: Stage) -> StageReport:
        """What goes into it outlives a crash or a hang in the middle of the stage."""
        report = StageReport(stage)
        if not self.is_provisional:
            self.watch.reports.append(report)
        return report
