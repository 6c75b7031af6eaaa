"""Vector ops that MLIR cannot lower, or lowers wrongly."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Op, Value, ir
from mlirguard.ir.types import DYNAMIC, element_type


def _masked_access(op: Op) -> list[Value] | None:
    """Fold a vector.mask into the transfer or gather that it holds."""
    inner = b.body_of(op).operations[0].operation
    mask, operands = op.operands[0], list(inner.operands)
    attributes: dict[str, Any] = {name: inner.attributes[name] for name in inner.attributes}
    if inner.name in ("vector.transfer_read", "vector.transfer_write"):
        counts = list(attributes["operandSegmentSizes"])
        if counts[-1]:
            mask = b.binary("arith.andi", mask, operands.pop())
        operands.append(mask)
        attributes["operandSegmentSizes"] = b.segments(*counts[:-1], 1)
    elif inner.name == "vector.gather":
        operands[-2] = b.binary("arith.andi", mask, operands[-2])
    else:
        return None
    with inner.location:
        results = list(b.create(inner.name, operands, [r.type for r in inner.results], **attributes).results)
    return [b.select(mask, results[0], op.operands[1])] if len(op.operands) > 1 else results


def _widen_factors(op: Op) -> None:
    """A contraction's factors are promoted to its accumulator's type, which MLIR's lowering cannot do."""
    wanted = element_type(op.result.type)
    for position in (0, 1):
        factor = op.operands[position]
        if factor.type.element_type != wanted:
            name = "arith.extf" if isinstance(wanted, ir.FloatType) else "arith.extsi"
            with ir.InsertionPoint(op.parent if op.parent.name == "vector.mask" else op):
                op.operands[position] = b.value(name, [factor], b.with_element(factor.type, wanted))


def _dynamic_row(op: Op) -> list[Value] | None:
    """LLVM can pick a lane at run time, but not a row: so take every row, and select."""
    fixed = 1 if op.name == "vector.extract" else 2
    values, indices = list(op.operands)[:fixed], list(op.operands)[fixed:]
    position, shape = list(op.attributes["static_position"]), values[-1].type.shape
    rows = [axis for axis, number in enumerate(position[: len(shape) - 1]) if number == DYNAMIC]
    if not rows:
        return None
    results: list[Value] = []
    for choice in itertools.product(*(range(shape[axis]) for axis in rows)):
        chosen = b.constant(1, "i1")
        for axis, row, given in zip(rows, choice, indices, strict=False):
            position[axis] = row
            chosen = b.binary("arith.andi", chosen, b.compare("eq", given, row))
        place = ir.DenseI64ArrayAttr.get(position)
        taken = b.value(op.name, [*values, *indices[len(rows) :]], op.result.type, static_position=place)
        results = [b.select(chosen, taken, results[0]) if results else taken]
    return results


def _scalable_part(op: Op) -> list[Value]:
    """With vscale 1, this is a strided slice."""
    numbers = {"offsets": [op.attributes["pos"].value], "strides": [1]}
    if op.name == "vector.scalable.extract":
        numbers["sizes"] = op.result.type.shape
    attributes = {key: b.attribute(str(each)) for key, each in numbers.items()}
    name = op.name.replace("scalable.", "") + "_strided_slice"
    return [b.value(name, list(op.operands), op.result.type, **attributes)]


EXPANSIONS: dict[str, Callable[[Op], list[Value] | None]] = {
    # Any vector.fma that is left later comes from a contraction, and is not to be fused.
    "vector.fma": lambda op: [b.value("math.fma", list(op.operands), op.result.type)],
    "vector.contract": _widen_factors,
    "vector.extract": _dynamic_row,
    "vector.insert": _dynamic_row,
    "vector.mask": _masked_access,
    "vector.scalable.extract": _scalable_part,
    "vector.scalable.insert": _scalable_part,
    "vector.vscale": lambda op: [b.constant(1)],
}
