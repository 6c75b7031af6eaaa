"""Whether a function combines many elements into one, and how."""

from __future__ import annotations

from typing import NamedTuple

from mlirguard import ops
from mlirguard.inputs.dialects import meaning
from mlirguard.ir.affine import indexing_maps
from mlirguard.ir.bindings import Op
from mlirguard.ir.structure import producer
from mlirguard.ir.types import holds_floats
from mlirguard.model.scope import Scope, fast_math_flags, output_loops
from mlirguard.ops import Role


class Folds(NamedTuple):
    exist: bool
    # One element can decide the result, as in a maximum.
    select: bool
    # Floats may be added or multiplied in another order, so that a mix of sizes proves nothing.
    reorder: bool


def find_folds(scope: Scope) -> Folds:
    has_cycles = any(ops.role(op) is Role.TWO_WAY_BRANCH for op in scope.ops)
    folding: set[Op] = set()
    inside: list[Op] = []
    # What a loop calls is inside it.
    calls = has_cycles
    for op in scope.ops:
        if _folds(op) or op.parent in folding or (calls and op != scope.function):
            folding.add(op)
            inside.append(op)
            calls |= scope.callee(op) is not None
    wholes = [op for op in inside if ops.role(op) in (Role.COMPUTE, Role.UNKNOWN, Role.ATOMIC)]
    means = [meaning(op) for op in inside]
    accumulates = any(_gives_floats(op) and (meaning(op).adds or meaning(op).multiplies) for op in inside)
    return Folds(
        exist=bool(inside),
        select=bool(wholes) or any(each.compares or each.clamps or each.absorbs for each in means),
        reorder=(accumulates and any(map(_carries, inside)))
        or any(map(_gives_floats, wholes))
        or any(map(_adds_to_a_sum, scope.ops))
        or bool(fast_math_flags(scope) & {"reassoc", "fast"}),
    )


def _folds(op: Op) -> bool:
    role = ops.role(op)
    if role is Role.STRUCTURED:
        return len(output_loops(op)) < indexing_maps(op)[0].dimensions
    return role in (Role.LOOP, Role.COMPUTE, Role.ATOMIC, Role.UNKNOWN)


def _carries(op: Op) -> bool:
    """Whether a float can go from one iteration to the next: by any way but a product that is only stored."""
    return meaning(op).adds or (ops.role(op) is not Role.SCALAR and _folds(op) and _gives_floats(op))


def _gives_floats(op: Op) -> bool:
    values = op.results if len(op.results) else op.operands
    return any(holds_floats(value.type) for value in values)


def _adds_to_a_sum(op: Op) -> bool:
    makers = (producer(operand) for operand in op.operands) if meaning(op).adds else ()
    return any(maker is not None and meaning(maker).adds for maker in makers)
