"""A lowering that is both under test and our only reference has not been checked."""

from __future__ import annotations

from dataclasses import replace

from mlirguard.driver.compiling import Compilation
from mlirguard.driver.evidence import Evidence, StageReport
from mlirguard.driver.sources import front_end_steps
from mlirguard.driver.stages.specification import Specification
from mlirguard.driver.stages.subject import Subject
from mlirguard.frontends.lowerings import computing_ops, is_shared_lowering
from mlirguard.pipeline import runner
from mlirguard.pipeline.snapshot import Snapshot
from mlirguard.results import Gap, GapKind, Rule, Stage


def with_specification(subject: Subject, written: Snapshot) -> Subject:
    limit = subject.options.max_tensor_bytes
    return replace(
        subject, specification=Specification(written.module, subject.source.module, subject.entry, limit)
    )


def reports_on_reference(subject: Subject, compilation: Compilation) -> list[StageReport]:
    """For a check that found no fault."""
    options = subject.options
    if subject.specification is None or Rule.MISMATCH in options.ignore:
        return []
    lacking = subject.specification.gap
    if lacking is None:
        note = "the module as written was also evaluated, by the specification of its dialect"
        return [StageReport(Stage.PIPELINE, evidence=Evidence(notes=[note]))]
    if options.expect is not None or (name := _shared_pass(compilation, options.timeout)) is None:
        assumption = f"the built-in lowering to linalg is right, since {lacking.message}"
        return [StageReport(Stage.PIPELINE, assumptions=[assumption] * (options.expect is None))]
    message = (
        f"{name} is under test, but is also part of the lowering that gives the reference its values"
        f" ({lacking.message}); give --inputs and --expect, or --reference"
    )
    return [
        StageReport(Stage.COMPARE, gaps=[Gap(GapKind.UNSUPPORTED, message, lacking.op, lacking.location)])
    ]


def _shared_pass(compilation: Compilation, timeout: float) -> str | None:
    """The first pass of the pipeline that our lowering has too, and that rewrote an op of a front end."""
    own = {
        inner.element.name for step in front_end_steps(compilation.start) for inner in (step, *step.inner())
    }
    names = [step.element.name for step in compilation.steps]
    shared = [n for n, name in enumerate(names) if name in own or is_shared_lowering(name)]
    if not shared:
        return None
    snapshots, _ = runner.trace(compilation.start, compilation.steps[: shared[-1] + 1], timeout)
    counts = [computing_ops(snapshot.contents) for snapshot in snapshots]
    return next((names[n] for n in shared if n + 1 >= len(counts) or counts[n] != counts[n + 1]), None)
