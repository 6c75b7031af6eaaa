"""Branches and assertions, and the calls of func."""

from __future__ import annotations

from mlirguard.inputs.dialects.meanings import describe, operands
from mlirguard.inputs.sizes.demands import Demands, rule
from mlirguard.ir.bindings import Op
from mlirguard.ir.structure import body, terminator


def _cases(switch: Op) -> list[int]:
    cases = switch.attributes.get("case_values", ())
    return [int(cases[position]) for position in range(len(cases))]


describe("cf", "cond_br", counts=operands(0, 1))
describe("cf", "switch", cases=_cases)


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
