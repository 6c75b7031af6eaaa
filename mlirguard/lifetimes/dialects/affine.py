"""The affine dialect."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from mlirguard.lifetimes import cells, loops, ownership
from mlirguard.lifetimes.dialects.arith import combine, pure
from mlirguard.lifetimes.dialects.table import no_rule, plain_access, transfer
from mlirguard.lifetimes.domain.bdd import TRUE
from mlirguard.lifetimes.domain.values import Cases, constant
from mlirguard.lifetimes.loops import Counter
from mlirguard.lifetimes.machine import Machine
from mlirguard.lifetimes.regions import run_branches
from mlirguard.model.program import Node, split
from mlirguard.ops import folding as integers

transfer("affine.*")(plain_access)
transfer("affine.delinearize_index", "affine.linearize_index")(pure)


def _evaluate(machine: Machine, affine_map: Any, operands: Sequence[int], result: int) -> list[Cases]:
    """`result` is an index that the results go into."""
    values = [machine.cases(value) for value in operands]
    return integers.evaluate_map(affine_map, values, constant, functools.partial(combine, machine, result))


def _extreme(machine: Machine, name: str, values: Sequence[Cases], result: int) -> Cases:
    return functools.reduce(functools.partial(combine, machine, result, name), values)


@transfer("affine.apply", "affine.min", "affine.max")
def apply(machine: Machine, node: Node) -> None:
    result = node.results[0]
    values = _evaluate(machine, node.attribute("map").value, node.operands, result)
    machine.values[result] = _extreme(
        machine, "maxsi" if node.name == "affine.max" else "minsi", values, result
    )


def _indices(machine: Machine, node: Node, operands: Sequence[int]) -> list[Cases]:
    # With no operands the indices are constants, for which any value serves as `result`.
    return _evaluate(machine, node.attribute("map").value, operands[1:], operands[-1])


@transfer("affine.load")
def load(machine: Machine, node: Node) -> None:
    ownership.use(machine, node, node.operands[0])
    if machine.relevance.follows_load(node):
        cells.load(machine, node, node.operands[0], _indices(machine, node, node.operands))
    else:
        machine.forget(node.results)


@transfer("affine.store")
def store(machine: Machine, node: Node) -> None:
    value, memref = node.operands[:2]
    ownership.use(machine, node, memref)
    if machine.relevance.follows_contents(memref):
        cells.store(machine, node, value, memref, _indices(machine, node, node.operands[1:]))


@transfer("affine.if")
def if_op(machine: Machine, node: Node) -> None:
    if node not in machine.relevance.controls:
        run_branches(machine, node, None)
        return
    sides, equalities = integers.constraints_of(node.attribute("condition"))
    holds = TRUE
    values = _evaluate(machine, sides, node.operands, node.operands[0] if node.operands else 0)
    for side, is_equality in zip(values, equalities, strict=True):
        test = machine.scalars.equal if is_equality else machine.scalars.less
        holds = machine.logic.both(holds, test(side, constant(0), 64) ^ (not is_equality))
    run_branches(machine, node, [("the then branch", holds), ("the else branch", holds ^ 1)])


@transfer("affine.for")
def for_op(machine: Machine, node: Node) -> None:
    if node not in machine.relevance.controls:
        loops.run_unfollowed(machine, node)
        return
    index = node.body.arguments[0]
    lower, upper = (
        _extreme(machine, name, _evaluate(machine, node.attribute(bound).value, operands, index), index)
        for name, bound, operands in zip(
            ("maxsi", "minsi"), ("lowerBoundMap", "upperBoundMap"), node.segments(), strict=False
        )
    )
    loops.run_for(machine, node, Counter(index, lower, upper, constant(node.attribute("step").value)))


@transfer("affine.parallel")
def parallel(machine: Machine, node: Node) -> None:
    """Lowered to `scf.parallel`, so each iteration has a pool of its own."""
    indices = node.body.arguments
    if machine.program.references(node.results):
        no_rule(machine, node)
    elif node in machine.relevance.controls:
        count = node.attribute("lowerBoundsMap").value.n_inputs
        bounds = []
        for side, name, operands in (
            ("lower", "maxsi", node.operands[:count]),
            ("upper", "minsi", node.operands[count:]),
        ):
            values = (
                _evaluate(machine, node.attribute(f"{side}BoundsMap").value, operands, indices[0])
                if indices
                else []
            )
            groups = split(values, node.numbers(f"{side}BoundsGroups"))
            bounds.append([_extreme(machine, name, *pair) for pair in zip(groups, indices, strict=True)])
        steps = [constant(step.value) for step in node.attribute("steps")]
        loops.run_parallel(machine, node, list(map(Counter, indices, bounds[0], bounds[1], steps)))
    else:
        loops.run_unfollowed(machine, node)
    machine.forget(node.results)
