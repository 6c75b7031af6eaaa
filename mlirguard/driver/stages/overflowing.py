"""Tries inputs that are large enough to overflow a stack that grows with them."""

from __future__ import annotations

import contextlib
from dataclasses import replace

from mlirguard.driver.compiling import Form
from mlirguard.driver.evidence import Attempt
from mlirguard.driver.stages.bench import Bench
from mlirguard.driver.stages.engines import engine_for
from mlirguard.driver.stages.run import run
from mlirguard.driver.stages.subject import Subject
from mlirguard.driver.stages.trying import try_arguments
from mlirguard.ir.evaluation import Evaluation
from mlirguard.ir.types import Array
from mlirguard.jit import Run
from mlirguard.model.modules import only_entry
from mlirguard.model.trial import Trial
from mlirguard.results import InputKind, Pool, Rule
from mlirguard.support.errors import Unsupported


def overflow_the_stack(bench: Bench) -> None:
    if InputKind.SIZES in bench.subject.options.skip_inputs:
        return
    for arguments, label in bench.stack.suspects(bench.engine.run):
        source = _run_source(bench.subject, arguments)
        if source is None:
            try_arguments(bench, arguments, InputKind.SIZES.value, label)
        elif not source.findings:
            trial = Trial(arguments, (InputKind.SIZES.value,), label, Evaluation(source.outputs))
            run(bench, Attempt(arguments, trial))
        if bench.is_over:
            return
    bench.assume(*bench.stack.assumptions)


def _run_source(subject: Subject, arguments: list[Array]) -> Run | None:
    """A million trips are too many to interpret, so where they can, the guards vouch for the source."""
    source = subject.source.with_module(only_entry(subject.source.module, subject.entry))
    if not source.contents.has_tensors:
        options = replace(subject.options, pool=Pool.NONE, ignore=frozenset({Rule.LEAK}))
        with contextlib.suppress(Unsupported):
            engine = engine_for(replace(subject, form=Form(source), options=options))
            done = engine.run(Attempt(arguments))
            return None if done.gaps else done
    return None
