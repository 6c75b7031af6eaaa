"""Branches and assertions, and the calls of func."""

from __future__ import annotations

from mlirguard.inputs.dialects.meanings import describe
from mlirguard.inputs.sizes.demands import Demands, rule
from mlirguard.ir.bindings import Op, Value, walk
from mlirguard.ir.structure import body, numbers, terminator
from mlirguard.model.scope import is_direct_call


def _test_that_ends_a_loop(branch: Op) -> list[Value]:
    blocks = list(branch.block.region.blocks)
    goes_back = any(
        successor in blocks[: number + 1]
        for number, block in enumerate(blocks)
        for successor in terminator(block).successors
    )
    return list(branch.operands)[:1] if goes_back or any(map(is_direct_call, walk(branch.parent))) else []


describe("cf", "cond_br", counts=_test_that_ends_a_loop)
describe("cf", "switch", cases=lambda op: numbers(op, "case_values"))


@rule("cf.assert")
def assertion(demands: Demands, op: Op) -> None:
    demands.require(demands.numbers.get(op.operands[0]))


@rule("func.call")
def call(demands: Demands, op: Op) -> None:
    callee = demands.scope.callee(op)
    if callee is None or callee in demands.active_functions or not demands.calls_left:
        return
    demands.calls_left -= 1
    demands.active_functions.add(callee)
    demands.forward(body(callee).arguments, op.operands)
    demands.run(body(callee))
    demands.active_functions.remove(callee)
    if (last := terminator(body(callee))).name == "func.return":
        demands.forward(op.results, last.operands)
