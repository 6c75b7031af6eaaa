"""Tells, by more runs, a wrong result that has a cause with a rule of its own."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from mlirguard.driver.evidence import Attempt
from mlirguard.driver.stages.bench import Bench
from mlirguard.driver.stages.engines import engine_for
from mlirguard.driver.stages.own_lowering import is_excused
from mlirguard.ir.evaluation import Output
from mlirguard.ir.types import Array
from mlirguard.jit import Run
from mlirguard.model.trial import Trial
from mlirguard.results import Finding, Rule


def explained(bench: Bench, trial: Trial, attempt: Attempt, done: Run, wrong: list[Finding]) -> list[Finding]:
    options = bench.subject.options
    if not wrong or is_excused(bench, trial):
        return []
    left_open = [output.undefined for output in trial.expected.outputs if output.kind != "printed"]
    if depends_on_fresh_memory(bench, attempt, done, left_open):
        rule, prefix = Rule.UNINITIALIZED_READ, "an output depends on memory that nothing wrote"
    elif options.arg_strides and _is_right_when_contiguous(bench, trial, attempt):
        strides = "; ".join(f"{list(each)}" for each in options.arg_strides.values())
        rule, prefix = Rule.LAYOUT, f"the result is right for contiguous data, but not for strides {strides}"
    else:
        return wrong
    if rule in options.ignore:
        return wrong
    return [replace(finding, rule=rule, message=f"{prefix}: {finding.message}") for finding in wrong]


def depends_on_fresh_memory(
    bench: Bench, attempt: Attempt, done: Run, skipped: Iterable[Array | None] = ()
) -> bool:
    other = bench.engine.run(replace(attempt, refill=not attempt.refill))
    return bool(other.outputs) and not same_bits(done.outputs, other.outputs, skipped)


def _is_right_when_contiguous(bench: Bench, trial: Trial, attempt: Attempt) -> bool:
    contiguous = replace(bench.subject, options=replace(bench.subject.options, arg_strides={}))
    outputs = engine_for(contiguous).run(attempt).outputs
    return bool(outputs) and not bench.oracle.new_comparator().compare(trial, outputs)


def same_bits(these: list[Output], those: list[Output], skipped: Iterable[Array | None] = ()) -> bool:
    """`skipped` holds, for the first outputs, masks of the elements that do not count."""
    if [output.array.shape for output in these] != [output.array.shape for output in those]:
        return False
    masks = iter(skipped)
    for this, that in zip(these, those, strict=True):
        mask = next(masks, None)
        counts = ... if mask is None or mask.shape != this.array.shape else ~mask
        first, second = (
            np.ascontiguousarray(o.array[counts]).reshape(-1).view(np.uint8) for o in (this, that)
        )
        if not np.array_equal(first, second):
            return False
    return True
