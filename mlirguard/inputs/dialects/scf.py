"""Structured control flow."""

from __future__ import annotations

import numpy as np

from mlirguard import ops
from mlirguard.inputs.dialects.meanings import describe, index_operands, operands
from mlirguard.inputs.sizes.demands import Demands, rule
from mlirguard.inputs.sizes.solver import Expression
from mlirguard.ir.bindings import Op, Value, walk
from mlirguard.ir.structure import body, numbers, terminator
from mlirguard.model.scope import is_direct_call, is_shaped


def _test_that_ends_a_recursion(choice: Op) -> list[Value]:
    return list(choice.operands) if any(map(is_direct_call, walk(choice))) else []


describe("scf", "for", counts=operands(0, 3), divisor=2)
describe("scf", "forall parallel", counts=index_operands)
describe("scf", "condition", counts=operands(0, 1))
describe("scf", "if", counts=_test_that_ends_a_recursion)
describe("scf", "index_switch", cases=lambda op: numbers(op, "cases"))


@rule("scf.for", "scf.forall", "scf.parallel")
def counted_loop(demands: Demands, op: Op) -> None:
    """The body is run once, for the last iteration."""

    def value_of(bound: ops.Bound, extreme: str = "minsi") -> Expression:
        inputs = demands.each(op.operands[position] for position in bound.positions)
        return demands.fold(extreme, demands.mapped(bound.map, inputs))

    ranges = ops.facts(op.name).ranges
    assert ranges is not None
    arguments, runs = list(body(op).arguments), []
    for counter, span in zip(arguments, ranges(op), strict=False):
        low, high, step = value_of(span.lower, "maxsi"), value_of(span.upper), value_of(span.step)
        demands.at_most(1, step)
        last = demands.apply("subi", high, 1)
        overshoot = demands.apply("mod", demands.apply("subi", last, low), step)
        demands.numbers[counter] = demands.apply("subi", last, overshoot)
        runs.append(demands.apply("slt", low, high))
    starts = list(op.operands)[len(op.operands) - len(op.results) :]
    for carried in (arguments[len(runs) :], list(op.results)):
        for target, start in zip(carried, starts, strict=False):
            if is_shaped(target):
                demands.forward([target], [start])
    demands.run(body(op), demands.fold("muli", runs))


@rule("scf.if")
def choice(demands: Demands, op: Op) -> None:
    condition, apply = demands.numbers.get(op.operands[0]), demands.system.apply
    demands.run(body(op), condition)
    for otherwise in op.regions[1].blocks:
        demands.run(otherwise, demands.apply("eq", condition, 0))
        sides = zip(op.results, terminator(body(op)).operands, terminator(otherwise).operands, strict=True)
        for result, one, other in sides:
            if is_shaped(result):
                pairs = zip(demands.shape(one), demands.shape(other), strict=False)
                demands.define(result, [apply(np.where, condition, *pair) for pair in pairs])
            else:
                demands.numbers[result] = apply(np.where, condition, *demands.each([one, other]))


@rule("scf.forall.in_parallel", "scf.execute_region")
def inline(demands: Demands, op: Op) -> None:
    demands.run(body(op))
    if len(op.results) and len(op.regions[0].blocks) == 1:
        demands.forward(op.results, terminator(body(op)).operands)
