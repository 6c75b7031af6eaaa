"""Loops, branches and calls. Only a branch that merely chooses between scalars may depend on the data."""

from __future__ import annotations

import numpy as np

from mlirguard.equivalence.algebra import algebra_of
from mlirguard.equivalence.table import ALL, branches, known, moves, replaces
from mlirguard.equivalence.words import LARGEST_PLAIN, has_unknown, is_unknown
from mlirguard.ops.entries import Bound
from mlirguard.reference.checks import defined, integer
from mlirguard.reference.control import as_result
from mlirguard.reference.dialects.externals import is_pure_external
from mlirguard.reference.fast.lanes import fits_lanes
from mlirguard.reference.program import Instruction
from mlirguard.reference.steps import Function
from mlirguard.reference.values.partial import Datum, data_of

moves("scf.yield", "scf.condition", "scf.reduce", "scf.reduce.return", "affine.yield", "func.return", "cf.br")
moves("scf.index_switch", "scf.execute_region", "scf.forall.in_parallel", "affine.if")
branches("cf.cond_br", "cf.switch")


def _require_no_effect(op: Instruction) -> None:
    if op.callee is None and not is_pure_external(op.attribute("callee")):
        raise op.unsupported(f"{op} calls the external function @{op.attribute('callee')}")


moves("func.call", data=ALL, check=_require_no_effect)


@replaces("scf.for", "scf.parallel", "scf.forall", "affine.for", "affine.parallel", data=ALL)
def loop(op: Instruction, run: Function, *operands: Datum) -> Datum:
    """The operands that it carries come after its bounds."""
    count = len(operands) - (0 if op.name == "affine.parallel" else len(op.results))
    bounds = [
        known(op, bound, type_) for bound, type_ in zip(operands[:count], op.operand_types, strict=False)
    ]
    for bound in op.cached(_ends):
        ends = bound.map.apply(*(defined(op, bounds[position], "a bound") for position in bound.positions))
        reach = int(max(np.max(np.abs(end * 1.0)) for end in ends))
        # It may well be a sum of that many terms, which the search for inputs wants to know.
        op.machine.note_sum(reach)
        if reach >= LARGEST_PLAIN:
            raise op.unsupported(f"the counter of {op} may have more than 53 bits")
    return run(*bounds, *operands[count:])


def _ends(op: Instruction) -> list[Bound]:
    assert op.facts.ranges is not None
    return [bound for counter in op.facts.ranges(op.mlir) for bound in (counter.lower, counter.upper)]


@replaces("scf.while", data=ALL)
def while_loop(op: Instruction, run: Function, *initial: Datum) -> Datum:
    before, after = op.body, op.regions[1][0]
    assert before.terminator is not None
    carried = list(initial)
    while True:
        carried = before.run(carried)
        if not integer(op, known(op, carried.pop(0), before.terminator.operand_types[0]), "a condition"):
            return as_result(carried)
        carried = after.run(carried)


def only_chooses(op: Instruction) -> bool:
    return fits_lanes(op) and all(type_.kind == "scalar" for type_ in op.result_types)


@replaces("scf.if", data=ALL)
def conditional(op: Instruction, run: Function, condition: Datum) -> Datum:
    if not (has_unknown(data_of(condition)) and op.cached(only_chooses)):
        return run(known(op, condition, op.operand_types[0]))
    algebra, truth = algebra_of(op), defined(op, condition, "a condition")
    outer, outcomes = algebra.condition, []
    try:
        for region, taken in zip(op.regions, (truth, algebra.field.subtract(1, truth)), strict=True):
            algebra.condition = taken if outer is None else algebra.field.multiply(outer, taken)
            outcomes.append(region[0].run([]) if region else [])
    finally:
        algebra.condition = outer
    return as_result([algebra.select(truth, *pair) for pair in zip(*outcomes, strict=True)])


@replaces("cf.assert", data=ALL)
def assertion(op: Instruction, run: Function, condition: Datum) -> None:
    truth = defined(op, condition, "a condition")
    if has_unknown(truth):
        algebra_of(op).demand(op, "an assertion", truth, is_unknown(truth))
    run(np.logical_or(is_unknown(truth), truth.real != 0))
