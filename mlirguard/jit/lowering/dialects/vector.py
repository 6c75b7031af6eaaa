"""Vector ops that MLIR cannot lower, or lowers wrongly."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable

import ml_dtypes

from mlirguard.ir import builder as b
from mlirguard.ir import structure
from mlirguard.ir.bindings import Attribute, Op, Type, Value, ir
from mlirguard.ir.editing import attributes_of
from mlirguard.ir.types import DYNAMIC, dtype_of, element_type
from mlirguard.jit.memrefs import bit_width
from mlirguard.ops.promises import flag_words


def _neutral(kind: str, element: Type) -> Attribute:
    """What changes no reduction of this kind. MLIR's own choice for a maximum or minimum of floats does."""
    if not isinstance(element, ir.FloatType):
        lowest = -(1 << bit_width(element) - 1)
        number = {"mul": 1, "and": -1, "minui": -1, "maxsi": lowest, "minsi": ~lowest}.get(kind, 0)
        return b.attribute(f"{number} : {element}")
    dtype = dtype_of(element)
    largest = math.inf if math.isinf(dtype.type(math.inf)) else float(ml_dtypes.finfo(dtype).max)
    numbers = {"add": -0.0, "mul": 1.0, "maximumf": -largest, "minimumf": largest}
    return ir.FloatAttr.get(element, numbers.get(kind, math.nan))


def _unmask(op: Op) -> list[Value] | None:
    """Move the mask of a vector.mask into the operands of the op that it holds."""
    inner = structure.body(op).operations[0].operation
    mask, operands = op.operands[0], list(inner.operands)
    attributes = attributes_of(inner)
    if inner.name in ("vector.transfer_read", "vector.transfer_write"):
        counts = list(attributes["operandSegmentSizes"])
        if counts[-1]:
            mask = b.binary("arith.andi", mask, operands.pop())
        operands.append(mask)
        attributes["operandSegmentSizes"] = b.segments(*counts[:-1], 1)
    elif inner.name == "vector.gather":
        operands[-2] = b.binary("arith.andi", mask, operands[-2])
    elif inner.name in ("vector.reduction", "vector.multi_reduction"):
        kind, lanes = flag_words(attributes["kind"])[0], operands[0].type
        operands[0] = b.select(mask, operands[0], b.filled(lanes, _neutral(kind, lanes.element_type)))
    elif inner.name != "vector.yield":
        return None
    results = operands
    if inner.name != "vector.yield":
        with inner.location:
            results = list(
                b.create(inner.name, operands, [r.type for r in inner.results], **attributes).results
            )
    return [b.select(mask, results[0], op.operands[1])] if len(op.operands) > 1 else results


def _converted(vector: Value, wanted: Type) -> Value:
    own, target = vector.type.element_type, b.with_element(vector.type, wanted)
    if own == wanted:
        return vector
    if isinstance(own, ir.FloatType) != isinstance(wanted, ir.FloatType):
        name = "fptosi" if isinstance(own, ir.FloatType) else "sitofp"
    elif isinstance(own, ir.FloatType):
        name = "extf" if own.width < wanted.width else "truncf" if own.width > wanted.width else "convertf"
    elif isinstance(own, ir.IndexType) or isinstance(wanted, ir.IndexType):
        name = "index_cast"
    else:
        name = "extsi" if own.width < wanted.width else "trunci"
    return b.value(f"arith.{name}", [vector], target)


def _convert_factors(op: Op) -> None:
    """A contraction's factors are promoted to its accumulator's type, which MLIR's lowering cannot do."""
    with ir.InsertionPoint(op.parent if op.parent.name == "vector.mask" else op):
        for position in (0, 1):
            op.operands[position] = _converted(op.operands[position], element_type(op.result.type))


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
    "vector.contract": _convert_factors,
    "vector.extract": _dynamic_row,
    "vector.insert": _dynamic_row,
    "vector.mask": _unmask,
    "vector.scalable.extract": _scalable_part,
    "vector.scalable.insert": _scalable_part,
    "llvm.intr.vscale": lambda op: [b.constant(1, str(op.result.type))],
    "vector.vscale": lambda op: [b.constant(1)],
}
