"""Takes one program through a check's stages, in this process, with no blame and no report."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import field, replace
from itertools import islice
from typing import Any, NamedTuple

from mlirguard import ops
from mlirguard.driver import compiling, sources
from mlirguard.driver.compiling import Form
from mlirguard.driver.options import Options
from mlirguard.driver.stages.oracle import Oracle
from mlirguard.driver.stages.own_steps import judge
from mlirguard.driver.stages.plan import run_stages
from mlirguard.driver.stages.probing import Fault, faults_of
from mlirguard.driver.stages.source_faults import is_in_source
from mlirguard.driver.stages.subject import Subject
from mlirguard.driver.supervision import Watch
from mlirguard.model.modules import Contents
from mlirguard.model.trial import Trial
from mlirguard.pipeline import builtin, loading, runner
from mlirguard.pipeline.snapshot import PassFault, Snapshot
from mlirguard.results import Gap, GapKind, InputKind, Result, Rule
from mlirguard.support.errors import Unsupported
from mlirguard.support.records import dataclass

NAME = "program.mlir"
# Seconds that a pipeline may take on one small program, and less once it is known to hang.
PATIENCE, SHORT_PATIENCE = 2.0, 0.3


class Specimen(NamedTuple):
    """A program, and what to run on it."""

    program: str
    pipeline: str
    entry: str
    schedule: str = ""

    @property
    def text(self) -> str:
        return self.program + self.schedule


class Effort(NamedTuple):
    """How much of a check to make. Another program is a better use of time than the hundredth input."""

    most_inputs: int = 10
    skipped: frozenset[InputKind] = frozenset()
    # Run the output with the reference, which is quicker than the JIT. By default, where it sees as much.
    interprets: bool | None = None
    # The search for a proof may turn up a witness.
    proves: bool = False


class _Stopwatch(Watch):
    def restart_clock(self, factor: float = 1) -> None:
        """This process has a deadline of its own, for more than one check."""


class _ThriftyOracle(Oracle):
    most = used = 0

    def trials(self, *arguments: Any, **keywords: Any) -> Iterator[Trial]:
        for trial in islice(super().trials(*arguments, **keywords), self.most):
            self.used += 1
            yield trial


@dataclass
class Examination:
    faults: list[Fault] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    # What ran was the reference, and no compiled code.
    is_interpreted: bool = False
    inputs_tried: int = 0


class Compiled:
    """A specimen after its pipeline. `output` is a PassFault where there is none."""

    def __init__(self, specimen: Specimen, options: Options, patience: float | None) -> None:
        """With no `patience`, built-in passes run in this process, which a crash or a hang then costs."""
        self.specimen = specimen
        self.options = replace(options, pipeline=specimen.pipeline, entry=specimen.entry, past_order=True)
        self._source = sources.read_one_source(NAME, self.options, specimen.text.encode())
        self.steps = runner.steps_of(loading.load(specimen.pipeline).elements, sources.tool_of(self.options))
        self.start = compiling.starting_point(self._source, self.steps)
        if patience is None and not any(step.tool or step.element.libraries for step in self.steps):
            module = self.start.copy()
            fault = builtin.run_here(module, [step.element for step in self.steps])
            output = fault or self.start.with_module(module)
        else:
            output = runner.run(self.start, self.steps, patience or PATIENCE)
        self.output = output if isinstance(output, PassFault) else compiling.without_schedules(output)
        self.before = compiling.without_schedules(self.start)

    @property
    def is_changed(self) -> bool:
        return isinstance(self.output, PassFault) or str(self.output.module) != str(self.before.module)

    def examine(self, effort: Effort) -> Examination:
        output = self.output
        assert isinstance(output, Snapshot)
        options = replace(
            self.options, skip_inputs=self.options.skip_inputs | effort.skipped, seeks_proof=effort.proves
        )
        if not (output.contents.frees() or self.before.contents.frees()):
            options = replace(options, ignore=options.ignore | {Rule.LEAK})
        watch = _Stopwatch(Result(NAME), options.timeout, aside=True)
        subject = Subject.of(self._source.linalg, self.specimen.entry, Form(output), options, watch)
        oracle = _ThriftyOracle(subject.source.module, subject.entry, options)
        oracle.most = effort.most_inputs
        subject = replace(subject, oracle=lambda: oracle)
        if (interpret := effort.interprets) is None:
            interpret = not _needs_the_jit(output.contents)
        try:
            if interpret:
                reports = run_stages(replace(subject, interpreted="fast"))
            else:
                compilation = compiling.compile_source(
                    self._source, options.pipeline, options, options.timeout
                )
                if compilation.form is None:
                    return Examination(gaps=[Gap(GapKind.OWN_STEP, f"run again, {compilation.fault}")])
                reports = judge(replace(subject, form=compilation.form), compilation).reports
        except Unsupported as error:
            return Examination(gaps=[error.gap])
        faults, gaps = faults_of(reports), [gap for report in reports for gap in report.gaps]
        gaps += [Gap(GapKind.NO_VALID_INPUTS, f.finding.message) for f in faults if is_in_source(f.finding)]
        return Examination(
            [fault for fault in faults if not is_in_source(fault.finding)], gaps, interpret, oracle.used
        )


def _needs_the_jit(contents: Contents) -> bool:
    """The reference runs no lowered code, and iterations in only one order."""
    is_parallel = any(ops.facts(name).is_unordered for name in contents.ops)
    return contents.uses("llvm") or (is_parallel and not contents.has_tensors)
