"""Repeats a failed run on the IR from an earlier point in the pipeline."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mlirguard.driver import compiling
from mlirguard.driver.compiling import Form
from mlirguard.driver.options import Options
from mlirguard.driver.stages.execution import Attempt
from mlirguard.driver.stages.oracle import Oracle
from mlirguard.driver.stages.programs import build_program
from mlirguard.inputs import Trial
from mlirguard.ir.evaluation import Arithmetic, UndefinedBehaviour
from mlirguard.ir.symbols import functions, signature
from mlirguard.pipeline import runner
from mlirguard.pipeline.snapshot import PassFault
from mlirguard.reference import Reference
from mlirguard.results import Finding, Pool, Rule
from mlirguard.support.errors import Unsupported


def shows_again(
    finding: Finding,
    form: Form,
    is_source: bool,
    entry: str,
    oracle: Oracle,
    attempt: Attempt,
    options: Options,
) -> bool | None:
    """Whether this form goes wrong as the final one did; None if that cannot be told."""
    if entry not in functions(form.buffers.module):
        return None
    if form.lowered is None and form.buffers.contents.has_tensors:
        depends_on_order = attempt.variation is not None and attempt.variation.rule == Rule.MISMATCH
        if not depends_on_order and attempt.trial is not None:
            # Bufferizing this IR to run it would bring in any fault that bufferization has.
            shows = (
                False
                if is_source and not options.reference
                else _interpreted(form, entry, oracle, attempt.trial)
            )
            if shows is not None:
                return shows
        finished = runner.run(form.buffers, compiling.finishing_steps(form.buffers, options), options.timeout)
        if isinstance(finished, PassFault):
            return None
        form = Form(finished)
    return _compiled(finding, form, entry, oracle, attempt, options)


def _interpreted(form: Form, entry: str, oracle: Oracle, trial: Trial) -> bool | None:
    module = form.buffers.module
    if signature(functions(module)[entry]) != oracle.signature:
        return None
    try:
        outputs = Reference(module, entry)(trial.arguments, Arithmetic("written")).outputs
    except UndefinedBehaviour:
        return True
    except Unsupported:
        return None
    for got, wanted in zip(outputs, trial.expected.outputs, strict=False):
        if got.undefined is None or got.array.shape != wanted.array.shape:
            continue
        if np.any(got.undefined if wanted.undefined is None else got.undefined & ~wanted.undefined):
            return True
    return bool(oracle.new_comparator().compare(trial, outputs))


def _compiled(
    finding: Finding, form: Form, entry: str, oracle: Oracle, attempt: Attempt, options: Options
) -> bool | None:
    # Frees may be missing or out of order in mid-pipeline, which says nothing of other faults.
    harmless = {Rule.LEAK, Rule.LIFO_ORDER} - {finding.rule}
    pool = options.pool if finding.rule == Rule.LIFO_ORDER else Pool.NONE
    program = build_program(
        form, entry, oracle.source, replace(options, pool=pool, ignore=options.ignore | harmless)
    )
    if attempt.variation is not None:
        same = [variation for variation in program.variations if variation.label == attempt.variation.label]
        attempt = replace(attempt, variation=same[0] if same else None)
    run = attempt.run(program, options.timeout)
    if finding.rule in (Rule.LEAK, Rule.LIFO_ORDER):
        return any(found.rule == finding.rule for found in run.findings)
    if any(found.rule not in harmless for found in run.findings):
        return True
    if run.reasons:
        return None
    return attempt.trial is not None and bool(oracle.new_comparator().compare(attempt.trial, run.outputs))
