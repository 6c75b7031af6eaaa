"""TOSA as it was written before version 1.0 of its specification, which MLIR took up in 21."""

from __future__ import annotations

import contextlib
import math
import re
import struct
from collections.abc import Callable, Iterator

from mlirguard.ir.reading.dialects.old_op import OldOp, ops_of
from mlirguard.ir.reading.text import Edit

_Operand = tuple[str, str]
_Rule = Callable[[OldOp], None]
_RULES: dict[str, list[_Rule]] = {}
_ENUMS = {"nan_mode": "nan_mode", "rounding_mode": "rounding_mode", "mode": "resize_mode"}
_BROADCASTING = (
    "add arithmetic_right_shift bitwise_and bitwise_or bitwise_xor equal greater greater_equal intdiv"
    " logical_and logical_left_shift logical_or logical_right_shift logical_xor maximum minimum mul pow"
    " select sub"
)


def before_one(raw: str, code: str) -> Iterator[Edit]:
    for op in ops_of("tosa", raw, code):
        before = str(op)
        # An op that fits no old form either is left for the parser to complain of.
        with contextlib.suppress(LookupError, ValueError, struct.error):
            _plain_attributes(op)
            op.name = "tosa.intdiv" if op.name == "tosa.div" else op.name
            for rule in _RULES.get(op.name, ()):
                rule(op)
            if str(op) != before:
                yield *op.span, str(op)
    for found in re.finditer(r"\btosa\.cond_if\s+%[\w$.#-]+(?=\s*(?:->|\{))", code):
        yield found.end(), found.end(), " : tensor<i1>"


def strings_for_enums(raw: str, code: str) -> Iterator[Edit]:
    for op in ops_of("tosa", raw, code):
        if keys := [key for key in _ENUMS if op.attributes.get(key, "").startswith('"')]:
            op.attributes |= {key: f"#tosa.{_ENUMS[key]}<{op.attributes[key][1:-1]}>" for key in keys}
            yield *op.span, str(op)


def _upgrades(names: str) -> Callable[[_Rule], None]:
    def register(rule: _Rule) -> None:
        for name in names.split():
            _RULES.setdefault(f"tosa.{name}", []).append(rule)

    return register


def _parts(type_: str) -> tuple[list[int], str]:
    """The sizes, -1 for a dynamic one, and the element type."""
    found = re.fullmatch(r"tensor<((?:(?:\d+|\?|\*)x)*)(.*)>", type_)
    if found is None:
        raise ValueError(type_)
    return [-1 if size in "?*" else int(size) for size in found[1].split("x")[:-1]], found[2]


def _tensor(sizes: list[int], element: str) -> str:
    return f"tensor<{''.join('?x' if size < 0 else f'{size}x' for size in sizes)}{element}>"


def _numbers(text: str) -> list[int]:
    """Of `array<i64: 1, 2>`, `[1, 2]` or `1 : i8`."""
    return [int(number) for number in re.findall(r"(?<![\w.])-?\d+", text)]


def _constant(op: OldOp, values: list[int], element: str) -> _Operand:
    type_, point = _tensor([len(values)], element), "" if re.match(r"[us]?i\d|!", element) else ".0"
    if width := re.fullmatch(r"i(\d+)", element):
        half = 1 << (int(width[1]) - 1)
        values = [(value + half) % (2 * half) - half for value in values]
    listed = ", ".join(f"{value}{point}" for value in values)
    return op.value("tosa.const", [], f"values = dense<[{listed}]> : {type_}", type_)


def _shape(op: OldOp, sizes: list[int]) -> _Operand:
    values = f"values = dense<{sizes or ''}> : tensor<{len(sizes)}xindex>"
    return op.value("tosa.const_shape", [], values, f"!tosa.shape<{len(sizes)}>")


def _reshaped(op: OldOp, operand: _Operand, sizes: list[int]) -> _Operand:
    return op.value("tosa.reshape", [operand, _shape(op, sizes)], "", _tensor(sizes, _parts(operand[1])[1]))


def _known(op: OldOp, operand: _Operand) -> list[int]:
    """The elements of an operand that is a constant."""
    start = max(found.end() for found in re.finditer(rf"{re.escape(operand[0])}\s*=", op.code[: op.span[0]]))
    found = re.compile(r'\s*"?\w+\.const(?:ant)?\b[^%]*?dense<([-\d\s,\[\]]*)>').match(op.code, start)
    if found is None:
        raise ValueError(operand)
    values, count = _numbers(found[1]), math.prod(_parts(operand[1])[0])
    return values if len(values) == count else values * count


def _zero_points(op: OldOp, *wanted: tuple[str, str]) -> list[_Operand]:
    """Each by its name and the type of the tensor that it belongs to."""
    info = dict(re.findall(r"(\w+)\s*=\s*(-?\d+)", op.attributes.pop("quantization_info", "")))
    # For a while they were attributes of their own, and negate's was input1_zp.
    own = {key.replace("1", ""): op.attributes.pop(key) for key in list(op.attributes) if key.endswith("_zp")}
    return [_constant(op, _numbers((info | own).get(name, "0")), _parts(t)[1]) for name, t in wanted]


def _plain_attributes(op: OldOp) -> None:
    for key, text in op.attributes.items():
        if key == "axis" and not text.endswith("i32"):
            op.attributes[key] = f"{_numbers(text)[0]} : i32"
        elif key in ("pad", "out_pad", "stride", "dilation", "kernel") and text.startswith("["):
            op.attributes[key] = f"array<i64: {str(_numbers(text))[1:-1]}>"


def _accumulator(op: OldOp) -> None:
    source, result = _parts(op.types[0])[1], _parts(op.result)[1]
    wide = "i48" if result == "i48" else "i32" if "i" in source else "f16" if source[:2] == "f8" else "f32"
    op.attributes.setdefault("acc_type", wide)


@_upgrades("reshape slice tile resize")
def _shapes_as_attributes(op: OldOp) -> None:
    for key in ("new_shape", "start", "size", "multiples", "scale", "offset", "border"):
        if key in op.attributes:
            op.append(_shape(op, _numbers(op.attributes.pop(key))))


@_upgrades("transpose")
def _transpose(op: OldOp) -> None:
    if len(op.operands) == 2:
        op.attributes["perms"] = f"array<i32: {str(_known(op, op.take(1)))[1:-1]}>"


@_upgrades("pad")
def _pad(op: OldOp) -> None:
    if op.types[1].startswith("tensor"):
        op.put(1, _shape(op, _known(op, (op.operands[1], op.types[1]))))
    if len(op.operands) == 2:
        op.append(*_zero_points(op, ("input_zp", op.types[0])))
    elif not _parts(op.types[2])[0]:
        op.attributes.pop("quantization_info", None)
        op.append(_reshaped(op, op.take(2), [1]))


@_upgrades(_BROADCASTING)
def _unequal_ranks(op: OldOp) -> None:
    shapes = [_parts(type_)[0] for type_ in op.types[: 3 if op.name == "tosa.select" else 2]]
    rank = max(map(len, shapes))
    for position, sizes in enumerate(shapes):
        if len(sizes) < rank and not any("*" in type_ for type_ in op.types):
            operand = op.operands[position], op.types[position]
            op.put(position, _reshaped(op, operand, [1] * (rank - len(sizes)) + sizes))


@_upgrades("mul")
def _mul(op: OldOp) -> None:
    if len(op.operands) == 2:
        op.append(_constant(op, _numbers(op.attributes.pop("shift", "0")), "i8"))


@_upgrades("negate avg_pool2d")
def _unary_zero_points(op: OldOp) -> None:
    if len(op.operands) == 1:
        op.append(*_zero_points(op, ("input_zp", op.types[0]), ("output_zp", op.result)))
        if op.name == "tosa.avg_pool2d":
            _accumulator(op)


@_upgrades("matmul")
def _matmul(op: OldOp) -> None:
    if len(op.operands) == 2:
        op.append(*_zero_points(op, ("a_zp", op.types[0]), ("b_zp", op.types[1])))


@_upgrades("conv2d conv3d depthwise_conv2d transpose_conv2d")
def _convolution(op: OldOp) -> None:
    op.attributes.pop("out_shape", None)
    if len(op.operands) == 3:
        op.append(*_zero_points(op, ("input_zp", op.types[0]), ("weight_zp", op.types[1])))
        _accumulator(op)


@_upgrades("fully_connected")
def _fully_connected(op: OldOp) -> None:
    """As a convolution of one pixel."""
    zeros = _zero_points(op, ("input_zp", op.types[0]), ("weight_zp", op.types[1]))
    _accumulator(op)
    *matrices, bias = (op.take(0) for _ in range(3))
    pixels = [_reshaped(op, x, [_parts(x[1])[0][0], 1, 1, _parts(x[1])[0][1]]) for x in matrices]
    (rows, columns), element = _parts(op.result)
    attributes = "pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>"
    attributes += f", acc_type = {op.attributes.pop('acc_type')}"
    product = op.value(
        "tosa.conv2d", [*pixels, bias, *zeros], attributes, _tensor([rows, 1, 1, columns], element)
    )
    op.name = "tosa.reshape"
    op.append(product, _shape(op, [rows, columns]))


@_upgrades("clamp")
def _clamp(op: OldOp) -> None:
    element = _parts(op.types[0])[1]
    integer = re.fullmatch(r"([us]?)i(\d+)", element)
    limits = []
    for end in ("min", "max") if "min_int" in op.attributes else ():
        whole, fraction = op.attributes.pop(f"{end}_int"), op.attributes.pop(f"{end}_fp")
        if integer:
            low = 0 if integer[1] == "u" else -(1 << (int(integer[2]) - 1))
            limit = f"{min(max(_numbers(whole)[0], low), low + (1 << int(integer[2])) - 1)} : {element}"
        else:
            limit = _float_as(fraction, element)
        limits.append(limit)
    if limits:
        low_value, high_value = (_numbers(limit)[0] if integer else _float_of(limit) for limit in limits)
        # Folding two clamps could cross the limits. The lowering of the time then let this one win.
        if low_value > high_value:
            limits = [limits[bool(integer)]] * 2
        op.attributes["min_val"], op.attributes["max_val"] = limits


def _float_of(attribute: str) -> float:
    """NaN for one that is written as its bits, as only infinities and NaN are."""
    return math.nan if attribute.startswith("0x") else float(attribute.partition(":")[0])


def _float_as(attribute: str, element: str) -> str:
    literal, _, type_ = (part.strip() for part in attribute.partition(":"))
    if type_ == element:
        return attribute
    if literal.startswith("0x"):
        value = struct.unpack(">d" if type_ == "f64" else ">f", bytes.fromhex(literal[2:]))[0]
        # An infinity has no decimal form, but a number that is too large becomes one.
        literal = f"{value:.17e}".replace("inf", "1.0e+300")
        if element == "f64":
            literal = f"0x{struct.pack('>d', value).hex()}"
    return f"{literal} : {element}"


@_upgrades("rescale apply_scale")
def _double_round(op: OldOp) -> None:
    if "double_round" in op.attributes:
        rounds_twice = op.attributes.pop("double_round") == "true" and op.attributes.get("scale32") != "false"
        op.attributes["rounding_mode"] = '"DOUBLE_ROUND"' if rounds_twice else '"SINGLE_ROUND"'


@_upgrades("rescale")
def _rescale(op: OldOp) -> None:
    if "multiplier" in op.attributes:
        width = "i32" if op.attributes["scale32"] == "true" else "i16"
        op.append(_constant(op, _numbers(op.attributes.pop("multiplier")), width))
        op.append(_constant(op, _numbers(op.attributes.pop("shift")), "i8"))
    if len(op.operands) == 3:
        op.append(*_zero_points(op, ("input_zp", op.types[0]), ("output_zp", op.result)))
        for side, type_ in (("input", op.types[0]), ("output", op.result)):
            if _parts(type_)[1].startswith("u") or f"{side}_unsigned" not in op.attributes:
                op.attributes[f"{side}_unsigned"] = str(_parts(type_)[1].startswith("u")).lower()
