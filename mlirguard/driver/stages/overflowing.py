"""Tries inputs that are large enough to overflow a stack that grows with them."""

from __future__ import annotations

from mlirguard.driver.stages.bench import Bench
from mlirguard.driver.stages.trying import try_arguments
from mlirguard.results import InputKind


def overflow_the_stack(bench: Bench) -> None:
    if InputKind.SIZES in bench.subject.options.skip_inputs:
        return
    for arguments, label in bench.stack.suspects(bench.engine.run):
        if try_arguments(bench, arguments, InputKind.SIZES.value, label) is not None:
            break
    bench.execution.assumptions = list(
        dict.fromkeys([*bench.execution.assumptions, *bench.stack.assumptions])
    )
