"""More runs on inputs that gave the right result, which must give it again."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from mlirguard.driver.evidence import Attempt
from mlirguard.driver.stages import circumstances
from mlirguard.driver.stages.bench import Bench
from mlirguard.driver.stages.causes import explained, same_bits
from mlirguard.driver.stages.compare import differences
from mlirguard.driver.stages.run import run
from mlirguard.jit import Run
from mlirguard.model.trial import Trial
from mlirguard.results import Finding


def _with_each_variation(bench: Bench, trial: Trial, attempt: Attempt, plain: Run) -> None:
    for variation in bench.engine.variations:
        varied = replace(attempt, variation=variation)
        wrong = _differences(bench, trial, run(bench, varied), plain)
        prefix = f"the result is right in a plain run, but not with {variation.label}: "
        bench.report([replace(f, rule=variation.rule, message=prefix + f.message) for f in wrong], varied)
        if bench.is_over:
            return


def _with_the_other_fill(bench: Bench, trial: Trial, attempt: Attempt, plain: Run) -> None:
    """Code can hide one fill of fresh memory. Trials take turns with two; a lone trial needs both."""
    if not bench.oracle.chooses_inputs:
        refilled = replace(attempt, refill=True)
        done = run(bench, refilled)
        bench.report(
            explained(bench, trial, refilled, done, _differences(bench, trial, done, plain)), refilled
        )


def _differences(bench: Bench, trial: Trial, done: Run, plain: Run) -> list[Finding]:
    return [] if bench.is_over or same_bits(done.outputs, plain.outputs) else differences(bench, trial, done)


RERUNS: tuple[Callable[[Bench, Trial, Attempt, Run], None], ...] = (
    _with_each_variation,
    _with_the_other_fill,
    circumstances.with_longer_vectors,
    circumstances.after_another_call,
    circumstances.with_overlapping_arguments,
)
