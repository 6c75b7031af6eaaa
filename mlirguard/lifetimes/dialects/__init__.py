"""The transfer rules, a module a dialect. Importing a module enters its rules in the table."""

from mlirguard.lifetimes.dialects import (  # noqa: F401
    affine,
    arith,
    bufferization,
    cf,
    compute,
    dma,
    func,
    llvm,
    memref,
    omp,
    scf,
    table,
    tasks,
)
from mlirguard.lifetimes.dialects.awaiting import may_start_a_task
from mlirguard.lifetimes.machine import Transfer
from mlirguard.model.program import Node


def rule_for(node: Node) -> Transfer:
    if node.parent is not None and tasks.lasts_for_its_block(node.op):
        return tasks.signal
    rule = table.rule_for(node)
    return tasks.with_late_uses(rule) if may_start_a_task(node) else rule
