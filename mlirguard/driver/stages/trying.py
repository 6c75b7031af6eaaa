"""Takes one set of arguments through the run and compare stages, whoever thought of it."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mlirguard import inputs
from mlirguard.driver.evidence import Attempt
from mlirguard.driver.options import Options
from mlirguard.driver.stages.bench import Bench
from mlirguard.driver.stages.compare import compare
from mlirguard.driver.stages.reruns import RERUNS
from mlirguard.driver.stages.run import run
from mlirguard.equivalence.question import Sample
from mlirguard.ir.evaluation import UndefinedBehaviour
from mlirguard.ir.types import Array
from mlirguard.jit import Run
from mlirguard.model.trial import Trial
from mlirguard.results import Rule
from mlirguard.support.errors import Unsupported

# Where the runs go on past a known fault, hundreds of like inputs would each show it again.
_MOST_FAULTS_OF_A_KIND = 3


def try_trial(bench: Bench, trial: Trial, refill: bool = False) -> Run:
    """What it shows goes into the bench's reports, with a witness for blame. Returns the plain run."""
    if trial.is_aimed and _faults_on(bench, trial.kinds[-1]) >= _MOST_FAULTS_OF_A_KIND:
        return Run()
    if bench.subject.specification is not None:
        with bench.subject.watch.step("reference"):
            specified = _as_specified(bench, trial)
        if specified is None:
            return Run()
        trial = specified
    attempt = Attempt(trial.arguments, trial, refill=refill)
    bench.samples.setdefault(Sample.of(trial.arguments), trial.expected.work)
    done = run(bench, attempt)
    if bench.is_over and done.outputs and Rule.RACE in (f.rule for f in done.findings) and bench.goes_on():
        # The schedule is fixed, so the values behind a known race are the same each time.
        compare(bench, trial, attempt, done)
        bench.is_over = True
    for check in (compare,) if trial.has_only_rare_values else (compare, *RERUNS):
        if not bench.is_over:
            check(bench, trial, attempt, done)
    return done


def try_arguments(bench: Bench, arguments: Sequence[Array], kind: str, label: str) -> Trial | None:
    """Try what a solver or a search suspects. A fault ends the runs, as `bench.is_over` then says.

    None if nothing ran: the user's options rule these arguments out, or the source is undefined on them.
    """
    if bench.is_over or not bench.oracle.chooses_inputs or not _are_allowed(arguments, bench.subject.options):
        return None
    if inputs.is_skipped(kind, arguments, bench.subject.options.skip_inputs):
        return None
    try:
        with bench.subject.watch.step("reference"):
            trial = inputs.given_trial(arguments, bench.oracle.evaluator)
    except (UndefinedBehaviour, Unsupported):
        return None
    trial.kinds, trial.label = (kind,), label
    try_trial(bench, trial)
    return trial


def _as_specified(bench: Bench, trial: Trial) -> Trial | None:
    """Inputs that suit our lowering of a front end may be undefined in the module as written."""
    from mlirguard.driver.stages.specification import tamed

    specification, evaluator = bench.subject.specification, bench.oracle.evaluator
    assert specification is not None
    try:
        return specification.applied(trial, evaluator)
    except UndefinedBehaviour:
        if not bench.oracle.chooses_inputs:
            raise
    for arguments in () if trial.is_aimed else tamed(trial.arguments):
        with contextlib.suppress(UndefinedBehaviour):
            if _are_allowed(arguments, bench.subject.options):
                expected = inputs.given_trial(arguments, evaluator).expected
                return specification.applied(
                    replace(trial, arguments=arguments, expected=expected), evaluator
                )
    return None


def _faults_on(bench: Bench, kind: str) -> int:
    return sum(finding.input_kind == kind for finding in bench.comparison.findings)


def _are_allowed(arguments: Sequence[Array], options: Options) -> bool:
    return all(
        arguments[position].shape == tuple(shape) for position, shape in options.shape.items()
    ) and all(
        np.all((low <= arguments[position]) & (arguments[position] <= high))
        for position, (low, high) in options.range.items()
    )
