"""The affine dialect, and the indices and loop bounds that the table gives as affine maps."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from mlirguard.ir.affine import AffineMap, decode_map, decode_set
from mlirguard.lifetimes import loops
from mlirguard.lifetimes.dialects.arith import combine
from mlirguard.lifetimes.dialects.table import no_rule, transfer
from mlirguard.lifetimes.domain.bdd import TRUE
from mlirguard.lifetimes.domain.values import Cases, constant
from mlirguard.lifetimes.loops import Counter
from mlirguard.lifetimes.machine import Machine
from mlirguard.lifetimes.regions import run_branches
from mlirguard.model.program import Node
from mlirguard.ops import Bound, Range, Role


def _evaluate(machine: Machine, affine_map: AffineMap, operands: Sequence[int], result: int) -> list[Cases]:
    """`result` is an index that the results go into."""
    values = [machine.cases(value) for value in operands]
    return affine_map.evaluate(values, constant, functools.partial(combine, machine, result))


def _extreme(machine: Machine, name: str, values: Sequence[Cases], result: int) -> Cases:
    return functools.reduce(functools.partial(combine, machine, result, name), values)


@transfer("affine.apply", "affine.min", "affine.max")
def apply(machine: Machine, node: Node) -> None:
    result = node.results[0]
    values = _evaluate(machine, decode_map(node.attribute("map")), node.operands, result)
    machine.values[result] = _extreme(
        machine, "maxsi" if node.name == "affine.max" else "minsi", values, result
    )


def indices_of(machine: Machine, node: Node) -> list[Cases]:
    memref, *operands = node.operands[node.facts.indexed :]
    if not node.facts.has_affine_indices:
        return [machine.cases(operand) for operand in operands]
    # With no operands the indices are constants, for which any value serves as `result`.
    return _evaluate(machine, decode_map(node.attribute("map")), operands, (operands or [memref])[-1])


@transfer("affine.if")
def if_op(machine: Machine, node: Node) -> None:
    if node not in machine.relevance.controls:
        run_branches(machine, node, None)
        return
    sides, equalities = decode_set(node.attribute("condition"))
    holds = TRUE
    values = _evaluate(machine, sides, node.operands, node.operands[0] if node.operands else 0)
    for side, is_equality in zip(values, equalities, strict=True):
        test = machine.scalars.equal if is_equality else machine.scalars.less
        holds = machine.logic.both(holds, test(side, constant(0), 64) ^ (not is_equality))
    run_branches(machine, node, [("the then branch", holds), ("the else branch", holds ^ 1)])


@transfer(Role.LOOP)
def counted_loop(machine: Machine, node: Node) -> None:
    is_parallel = node.facts.is_parallel
    if not node.facts.ranges or (not node.facts.enters and machine.program.references(node.results)):
        no_rule(machine, node)
        return
    if is_parallel:
        for source, target in machine.program.handed_on(node):
            machine.bind([target], machine.read([source], [target]))
    if node not in machine.relevance.controls:
        loops.run_unfollowed(machine, node)
    elif is_parallel:
        loops.run_parallel(machine, node, _counters(machine, node, node.facts.ranges(node.op)))
    else:
        loops.run_for(machine, node, *_counters(machine, node, node.facts.ranges(node.op)))
    if not node.facts.enters:
        machine.forget(node.results)


def _counters(machine: Machine, loop: Node, ranges: Sequence[Range]) -> list[Counter]:
    def limit(name: str, bound: Bound, index: int) -> Cases:
        operands = [loop.operands[position] for position in bound.positions]
        return _extreme(machine, name, _evaluate(machine, bound.map, operands, index), index)

    return [
        Counter(i, limit("maxsi", lower, i), limit("minsi", upper, i), limit("minsi", step, i), signed)
        for i, (lower, upper, step, signed) in zip(loop.body.arguments, ranges, strict=False)
    ]
