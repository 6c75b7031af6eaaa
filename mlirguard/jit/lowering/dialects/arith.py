"""Ops on numbers that MLIR cannot lower, or lowers wrongly: arith, index, math and complex."""

from __future__ import annotations

import math
from collections.abc import Callable

import ml_dtypes

from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Op, Value, ir
from mlirguard.ir.types import dtype_of, element_type


def _classify(op: Op) -> list[Value]:
    operand = op.operands[0]
    limits = ml_dtypes.finfo(dtype_of(operand.type))
    wide = b.with_element(operand.type, b.type_("f64"))
    widened = operand if operand.type == wide else b.value("arith.extf", [operand], wide)
    magnitude = b.value("math.absf", [widened], wide)

    def holds(predicate: str, limit: float) -> Value:
        number = b.attribute(f"{['oeq', 'ogt', 'oge', 'olt', 'ole'].index(predicate) + 1} : i64")
        bound = b.filled(wide, ir.FloatAttr.get(b.type_("f64"), limit))
        return b.value(
            "arith.cmpf", [magnitude, bound], b.with_element(wide, b.type_("i1")), predicate=number
        )

    if op.name == "arith.flush_denormals":
        zero = b.filled(operand.type, ir.FloatAttr.get(element_type(operand.type), 0.0))
        return [
            b.select(
                holds("olt", float(limits.smallest_normal)), b.binary("arith.mulf", operand, zero), operand
            )
        ]
    if op.name == "math.isinf":
        return [holds("oeq", math.inf)]
    finite = holds("olt", math.inf)
    if op.name == "math.isfinite":
        return [finite]
    return [b.binary("arith.andi", finite, holds("oge", float(limits.smallest_normal)))]


def _scale(op: Op) -> list[Value]:
    """Only the scale's exponent counts, in the range of f8E8M0FNU. In f64, the product is exact."""
    wide = b.with_element(op.result.type, b.type_("f64"))
    words = b.with_element(wide, b.type_("i64"))

    def number(constant: float) -> Value:
        return b.filled(wide, ir.FloatAttr.get(b.type_("f64"), constant))

    operand, scale = (x if x.type == wide else b.value("arith.extf", [x], wide) for x in op.operands)
    exponent_bits = b.filled(words, b.attribute(f"{0x7FF << 52} : i64"))
    exponent = b.binary("arith.andi", b.value("arith.bitcast", [scale], words), exponent_bits)
    power = b.binary("arith.maximumf", b.value("arith.bitcast", [exponent], wide), number(2.0**-127))
    is_held = b.compare("sle", exponent, b.value("arith.bitcast", [number(2.0**127)], words))
    name = "arith.mulf" if op.name == "arith.scaling_extf" else "arith.divf"
    scaled = b.binary(name, operand, b.select(is_held, power, number(math.nan)))
    mode = {key: op.attributes[key] for key in op.attributes if key == "roundingmode"}
    return [scaled if op.result.type == wide else b.value("arith.truncf", [scaled], op.result.type, **mode)]


def _complex_bitcast(op: Op) -> list[Value]:
    """The real part is in the low bits."""
    source, target = op.operands[0], op.result.type
    pair = source.type if isinstance(source.type, ir.ComplexType) else target
    part, width = pair.element_type, pair.element_type.width
    half, whole = b.type_(f"i{width}"), b.type_(f"i{2 * width}")
    shift = b.constant(width, str(whole))
    if isinstance(source.type, ir.ComplexType):
        parts = (
            b.value("arith.bitcast", [b.value(name, [source], part)], half)
            for name in ("complex.re", "complex.im")
        )
        low, high = (b.value("arith.extui", [bits], whole) for bits in parts)
        return [
            b.value(
                "arith.bitcast", [b.binary("arith.ori", low, b.binary("arith.shli", high, shift))], target
            )
        ]
    bits = b.value("arith.bitcast", [source], whole)
    halves = (b.value("arith.trunci", [word], half) for word in (bits, b.binary("arith.shrui", bits, shift)))
    return [b.value("complex.create", [b.value("arith.bitcast", [word], part) for word in halves], target)]


EXPANSIONS: dict[str, Callable[[Op], list[Value] | None]] = {
    "arith.flush_denormals": _classify,
    "arith.scaling_extf": _scale,
    "arith.scaling_truncf": _scale,
    "math.isinf": _classify,
    "math.isfinite": _classify,
    "math.isnormal": _classify,
    "complex.bitcast": _complex_bitcast,
    # MLIR's lowering of these two can trap on a quotient that it does not use, and negates the dividend.
    "index.ceildivs": lambda op: [b.binary("arith.ceildivsi", *op.operands)],
    "index.floordivs": lambda op: [b.binary("arith.floordivsi", *op.operands)],
}
