"""Decides whether a case still shows the fault, with a source that is still defined."""

from __future__ import annotations

from dataclasses import replace

from mlirguard.driver import sources
from mlirguard.driver.batch import run_job
from mlirguard.driver.job import Job
from mlirguard.driver.options import Options
from mlirguard.driver.stages.oracle import Oracle
from mlirguard.ir.evaluation import UndefinedBehaviour
from mlirguard.reduce.case import Case, Fault
from mlirguard.results import Finding
from mlirguard.support import worker
from mlirguard.support.errors import InputError, Unsupported
from mlirguard.support.records import dataclass

_NAME = "case.mlir"
_UNKNOWN, _HAS_UNDEFINED_VALUES, _DEFINED = range(3)


@dataclass
class Predicate:
    fault: Fault
    options: Options
    # How well defined the original is; no smaller case may be less so.
    definedness: int

    def holds(self, case: Case) -> bool:
        if not shows(case, self.fault, self.options):
            return False
        return self.definedness == _UNKNOWN or definedness(case, self.options) >= self.definedness


def shows(case: Case, fault: Fault, options: Options) -> bool:
    return any(Fault(finding.rule, finding.pass_name) == fault for finding in findings_of(case, options))


def findings_of(case: Case, options: Options) -> list[Finding]:
    job = Job(_NAME, replace(options, pipeline=case.pipeline, full_blame=False), case.text.encode())
    return [finding for result in run_job(job) for finding in result.findings]


def definedness(case: Case, options: Options) -> int:
    def evaluate() -> int:
        module = sources.read_one_source(_NAME, options, case.text.encode()).linalg.module
        try:
            expected = next(Oracle(module, options.entry or "", options).trials()).expected
        except UndefinedBehaviour:
            return _UNKNOWN
        is_open = expected.uninitialized_reads or any(
            o.undefined is not None and o.undefined.any() for o in expected.outputs
        )
        return _HAS_UNDEFINED_VALUES if is_open else _DEFINED

    try:
        return worker.run(evaluate, options.timeout)
    except (worker.Stopped, worker.InternalError, InputError, Unsupported):
        return _UNKNOWN
