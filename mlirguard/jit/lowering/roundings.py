"""Spells out the roundings that LLVM might drop or do in its own way: to small floats, and in other modes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Op, Type, Value, children, context, ir, walk
from mlirguard.ir.editing import Replacements, attributes_of
from mlirguard.ir.types import DYNAMIC, element_type
from mlirguard.jit.gaps import refusal
from mlirguard.jit.guards import calls
from mlirguard.jit.guards.calls import Calls
from mlirguard.ops.promises import flag_words
from mlirguard.runtime import Specials

# Exponent bits, mantissa bits, bias.
_FORMATS = {
    "f32": (8, 23, 127, Specials.IEEE),
    "f16": (5, 10, 15, Specials.IEEE),
    "bf16": (8, 7, 127, Specials.IEEE),
    "f8E3M4": (3, 4, 3, Specials.IEEE),
    "f8E4M3": (4, 3, 7, Specials.IEEE),
    "f8E5M2": (5, 2, 15, Specials.IEEE),
    "f8E4M3FN": (4, 3, 7, Specials.NAN_ONLY),
    "f8E4M3FNUZ": (4, 3, 8, Specials.NAN_FOR_NEGATIVE_ZERO),
    "f8E4M3B11FNUZ": (4, 3, 11, Specials.NAN_FOR_NEGATIVE_ZERO),
    "f8E5M2FNUZ": (5, 2, 16, Specials.NAN_FOR_NEGATIVE_ZERO),
    "f8E8M0FNU": (8, 0, 127, Specials.POWERS_OF_TWO),
}
_MODE = "roundingmode"
_ONLY_MOVE_BITS = frozenset({"arith.constant", "arith.bitcast", "arith.select"})
_FROM_INTEGERS = frozenset({"arith.sitofp", "arith.uitofp"})
_RESIZING = frozenset({"arith.extf", "arith.truncf", "arith.convertf"})

_WIDEN_BF16 = """
func.func @{name}(%half: {i16}) -> {f32} attributes {{llvm.linkage = #llvm.linkage<internal>}} {{
  %sixteen = arith.constant {sixteen} : {i32}
  %low = arith.extui %half : {i16} to {i32}
  %bits = arith.shli %low, %sixteen : {i32}
  %wide = arith.bitcast %bits : {i32} to {f32}
  return %wide : {f32}
}}"""
_NARROW_BF16 = """
func.func @{name}(%wide: {f32}) -> {i16} attributes {{llvm.linkage = #llvm.linkage<internal>}} {{
  %one = arith.constant {one} : {i32}
  %sixteen = arith.constant {sixteen} : {i32}
  %below_half = arith.constant {below_half} : {i32}
  %quiet_bit = arith.constant {quiet_bit} : {i32}
  %bits = arith.bitcast %wide : {f32} to {i32}
  %high = arith.shrui %bits, %sixteen : {i32}
  %odd = arith.andi %high, %one : {i32}
  %bias = arith.addi %odd, %below_half : {i32}
  %rounded = arith.addi %bits, %bias : {i32}
  %quiet = arith.ori %bits, %quiet_bit : {i32}
  %is_nan = arith.cmpf uno, %wide, %wide : {f32}
  %chosen = arith.select %is_nan, %quiet, %rounded : {i1}, {i32}
  %low = arith.shrui %chosen, %sixteen : {i32}
  %half = arith.trunci %low : {i32} to {i16}
  return %half : {i16}
}}"""


def pin_roundings(runtime: Calls, small_floats: bool) -> set[str]:
    """Returns the names of the helper functions that it added."""
    rewriter = _Rewriter(runtime)
    for op in walk(runtime.module.operation):
        if ops.dialect_of(op.name) not in ("arith", "math", "vector"):
            continue
        if _MODE in op.attributes and not _rounding(op):
            del op.attributes[_MODE]
        if small_floats or op.name in _INEXACTLY_LOWERED or _rounding(op):
            rewriter.visit(op)
    rewriter.replace.finish()
    return rewriter.helpers


def _rounding(op: Op) -> int:
    """MLIR's number for the op's rounding mode. The usual one is 0."""
    return int(op.attributes[_MODE].value) if _MODE in op.attributes else 0


def small_format(type_: Type) -> str | None:
    element = element_type(type_)
    if not isinstance(element, ir.FloatType) or element.width > 16:
        return None
    return None if (name := str(element)) == "f16" else name


def _each_lane(operands: Sequence[Value], element: Type, function: Callable[..., Value]) -> Value:
    like = operands[0].type
    if not isinstance(like, ir.VectorType):
        return function(*operands)
    count = math.prod(like.shape)
    flat = [
        b.value("vector.shape_cast", [operand], ir.VectorType.get([count], operand.type.element_type))
        for operand in operands
    ]
    place = {"static_position": ir.DenseI64ArrayAttr.get([DYNAMIC])}

    def lane(i: Value, vector: Value) -> list[Value]:
        scalars = [b.value("vector.extract", [v, i], v.type.element_type, **place) for v in flat]
        return [b.value("vector.insert", [function(*scalars), vector, i], vector.type, **place)]

    (result,) = b.loop(count, lane, [b.value("ub.poison", (), ir.VectorType.get([count], element))])
    return b.value("vector.shape_cast", [result], b.with_element(like, element))


def _resized(value: Value, element: Type) -> Value:
    """From one of f16, f32 and f64 to another."""
    own = element_type(value.type)
    name = "arith.extf" if own.width < element.width else "arith.truncf"
    return value if own == element else b.value(name, [value], b.with_element(value.type, element))


class _Rewriter:
    def __init__(self, runtime: Calls) -> None:
        self._runtime = runtime
        self.helpers: set[str] = set()
        self.replace = Replacements()

    def visit(self, op: Op) -> None:
        name = op.name
        small = any(small_format(value.type) for value in [*op.operands, *op.results])
        if name in _ONLY_MOVE_BITS or not (small or name in _INEXACTLY_LOWERED or _rounding(op)):
            return
        if name.startswith("vector.") and (name != "vector.reduction" or op.parent.name == "vector.mask"):
            return
        with b.at(op):
            if name == "vector.reduction":
                self.replace(op, [self._reduce(op)])
                return
            operands = [
                self._widen(op, value) if small_format(value.type) else value for value in op.operands
            ]
            wide = self._compute(op, operands)
            pairs = zip(wide, op.results, strict=True)
            self.replace(op, [self._convert(op, value, result.type) for value, result in pairs])

    def _compute(self, op: Op, operands: list[Value]) -> list[Value]:
        if op.name in _RESIZING:
            return operands
        if _rounding(op):
            raise refusal(op, "has a rounding mode that cannot be compiled")
        if op.name in _INEXACTLY_LOWERED:
            return [_INEXACTLY_LOWERED[op.name](self, *operands)]
        wide = b.type_("f32")
        if op.name in _FROM_INTEGERS and element_type(operands[0].type).width > 16:
            wide = b.type_("f64")
        results = [b.with_element(r.type, wide) if small_format(r.type) else r.type for r in op.results]
        return list(b.create(op.name, operands, results, **attributes_of(op)).results)

    def _reduce(self, op: Op) -> Value:
        """One lane after another, rounding each step."""
        vector, *start = op.operands
        (kind,) = flag_words(op.attributes["kind"])
        name = f"arith.{kind}" if kind.endswith("f") else f"arith.{kind}f"
        count = math.prod(vector.type.shape)
        if not vector.type.rank:
            vector = b.value("vector.shape_cast", [vector], ir.VectorType.get([1], op.result.type))
        lanes = self._widen(op, vector)
        place = {"static_position": ir.DenseI64ArrayAttr.get([DYNAMIC])}

        def lane(i: b.Index) -> Value:
            return b.value("vector.extract", [lanes, b.index(i)], b.type_("f32"), **place)

        def step(i: Value, total: Value) -> list[Value]:
            exact = b.binary(name, total, lane(i if start else b.binary("arith.addi", i, 1)))
            return [self._widen(op, self._convert(op, exact, op.result.type))]

        first = self._widen(op, start[0]) if start else lane(0)
        (total,) = b.loop(count - (not start), step, [first])
        return self._convert(op, total, op.result.type)

    def _convert(self, op: Op, value: Value, target: Type) -> Value:
        mode = _rounding(op)
        name = str(element_type(target)) if mode else small_format(target)
        if name is None:
            return value if value.type == target else _resized(value, element_type(target))
        width = element_type(target).width
        if name == "bf16" and not mode and element_type(value.type).width <= 32:
            bits = self._call_helper("narrow_bf16", _NARROW_BF16, _resized(value, b.type_("f32")), "i16")
        else:
            encoding = [*self._encoding(op, name), calls.word(mode)]
            words = _each_lane(
                [_resized(value, b.type_("f64"))],
                b.type_("i64"),
                lambda lane: self._runtime.plain("encode_float", [lane, *encoding]),
            )
            bits = b.value("arith.trunci", [words], b.with_element(target, b.type_(f"i{width}")))
        return b.value("arith.bitcast", [bits], target)

    def _widen(self, op: Op, value: Value) -> Value:
        element = element_type(value.type)
        bits = b.value("arith.bitcast", [value], b.with_element(value.type, b.type_(f"i{element.width}")))
        if str(element) == "bf16":
            return self._call_helper("widen_bf16", _WIDEN_BF16, bits, "f32")
        encoding = self._encoding(op, str(element))
        wide = _each_lane(
            [bits],
            b.type_("f64"),
            lambda lane: self._runtime.plain("decode_float", [calls.as_word(lane), *encoding]),
        )
        return _resized(wide, b.type_("f32"))

    def _encoding(self, op: Op, name: str) -> list[Value]:
        if name not in _FORMATS:
            raise refusal(op, f"computes in {name}, which cannot be compiled")
        return [calls.word(number) for number in _FORMATS[name]]

    def _call_helper(self, stem: str, template: str, operand: Value, result: str) -> Value:
        is_vector = isinstance(operand.type, ir.VectorType)
        name = ".".join(["mlirguard", stem, *(["v", *map(str, operand.type.shape)] if is_vector else [])])
        numbers = {"one": 1, "sixteen": 16, "below_half": 0x7FFF, "quiet_bit": 0x400000}
        if name not in self.helpers:
            fields = {key: f"dense<{number}>" if is_vector else number for key, number in numbers.items()}
            types = {key: b.with_element(operand.type, b.type_(key)) for key in ("i1", "i16", "i32", "f32")}
            self._define(name, template.format(name=name, **fields, **types))
        return b.call(name, [operand], [b.with_element(operand.type, b.type_(result))]).result

    def _define(self, name: str, text: str) -> None:
        self.helpers.add(name)
        parsed = ir.Module.parse(text, context())
        for op in children(parsed.body):
            op.clone(ir.InsertionPoint(self._runtime.module.body))

    def expm1(self, operand: Value) -> Value:
        name, f64 = "mlirguard_expm1", b.type_("f64")
        if name not in self.helpers:
            self._define(name, f"func.func private @{name}(f64) -> f64")
        return _each_lane([_resized(operand, f64)], f64, lambda lane: b.call(name, [lane], [f64]).result)

    def fpowi(self, base: Value, exponent: Value) -> Value:
        wide = _resized(base, b.type_("f64"))
        return b.binary("math.powf", wide, b.value("arith.sitofp", [exponent], wide.type))


# MLIR lowers the first to exp(x) - 1, and the second to a chain of rounded products.
_INEXACTLY_LOWERED: dict[str, Callable[..., Value]] = {
    "math.expm1": _Rewriter.expm1,
    "math.fpowi": _Rewriter.fpowi,
}
