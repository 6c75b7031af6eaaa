"""The ops of the vector dialect that only move elements. vscale is 1."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mlirguard.reference.checks import defined, integers, merged, poison_if, shows_nan_bits
from mlirguard.reference.control import as_result
from mlirguard.reference.dialects import printing
from mlirguard.reference.dialects.externals import print_number
from mlirguard.reference.dialects.printing import vector_text
from mlirguard.reference.program import Instruction
from mlirguard.reference.registry import executes, terminators
from mlirguard.reference.shapes import slice_key
from mlirguard.reference.values.integers import unsigned, wrapped
from mlirguard.reference.values.partial import (
    FRESH,
    OPEN,
    UNSPECIFIED,
    Canvas,
    Datum,
    Partial,
    chosen,
    data_of,
    joined,
    mask_of,
    partial,
    reshaped,
    spread,
    stacked,
    transposed,
    undefined,
)
from mlirguard.reference.values.rounding import rounded

terminators("vector.yield")

_PUNCTUATION = {"newline": "\n", "comma": ", ", "open": "( ", "close": " )", "no_punctuation": ""}


@executes("vector.vscale", lanes=True)
def vscale(op: Instruction) -> Datum:
    return np.int64(1)


@executes("vector.step")
def step(op: Instruction) -> Datum:
    return wrapped(np.arange(op.type.sizes[0]), op.type)


@executes("vector.broadcast")
def broadcast(op: Instruction, source: Datum) -> Datum:
    if isinstance(source, np.generic):
        return np.full(op.type.sizes, source)
    return spread(source, op.type.sizes)


@executes("vector.shape_cast")
def shape_cast(op: Instruction, source: Datum) -> Datum:
    return reshaped(source, op.type.sizes)


@executes("vector.transpose")
def transpose(op: Instruction, source: Datum) -> Datum:
    return transposed(source, op.attribute("permutation"))


@executes("vector.to_elements")
def to_elements(op: Instruction, source: Datum) -> Datum:
    flat = reshaped(source, [-1])
    return as_result([flat[i] for i in range(flat.shape[0])])


def _position(op: Instruction, shape: Sequence[int], dynamic: Sequence[Datum]) -> tuple[int, ...] | None:
    """None if it is outside the vector, which makes the result poison."""
    if Partial in map(type, dynamic):
        return None
    position = merged(op, op.attribute("static_position"), dynamic)
    return tuple(position) if all(0 <= i < n for i, n in zip(position, shape, strict=False)) else None


@executes("vector.extract")
def extract(op: Instruction, source: Datum, *dynamic: Datum) -> Datum:
    position = _position(op, source.shape, dynamic)
    return undefined(op.type.sizes, op.dtype) if position is None else source[position]


@executes("vector.insert", updates=1)
def insert(op: Instruction, value: Datum, target: Canvas, *dynamic: Datum) -> None:
    position = _position(op, target.shape, dynamic)
    if position is None:
        target[...] = undefined((), op.dtype)
    else:
        target[position] = value


@executes("vector.extract_strided_slice")
def extract_strided_slice(op: Instruction, source: Datum) -> Datum:
    return source[slice_key(op.attribute("offsets"), op.attribute("sizes"), op.attribute("strides"))]


@executes("vector.insert_strided_slice", updates=1)
def insert_strided_slice(op: Instruction, source: Datum, target: Canvas) -> None:
    offsets = op.attribute("offsets")
    outer = len(offsets) - source.ndim
    target[(*offsets[:outer], *slice_key(offsets[outer:], source.shape, op.attribute("strides")))] = source


@executes("vector.scalable.extract")
def scalable_extract(op: Instruction, source: Datum) -> Datum:
    start, size = op.attribute("pos"), op.type.sizes[0]
    return source[start : start + size] if start + size <= source.shape[0] else undefined([size], op.dtype)


@executes("vector.scalable.insert", updates=1)
def scalable_insert(op: Instruction, source: Datum, target: Canvas) -> None:
    start, size = op.attribute("pos"), source.shape[0]
    if start + size <= target.shape[0]:
        target[start : start + size] = source
    else:
        target[...] = undefined((), op.dtype)


@executes("vector.shuffle")
def shuffle(op: Instruction, first: Datum, second: Datum) -> Datum:
    parts = [reshaped(x, x.shape or [1]) for x in (first, second)]
    picks = np.array(op.attribute("mask"))
    result = joined(parts)[picks]
    return poison_if(op, result, (picks < 0).reshape(-1, *[1] * (result.ndim - 1)), "makes a lane poison")


@executes("vector.interleave")
def interleave(op: Instruction, even: Datum, odd: Datum) -> Datum:
    return reshaped(stacked([even, odd], -1), op.type.sizes)


@executes("vector.deinterleave")
def deinterleave(op: Instruction, source: Datum) -> Datum:
    return source[..., 0::2], source[..., 1::2]


@executes("vector.bitcast", check=shows_nan_bits)
def bitcast(op: Instruction, source: Datum) -> Datum:
    """Little-endian, with narrow elements packed."""
    old, new = op.operand_types[0], op.type
    data = np.ascontiguousarray(rounded(data_of(source), old.dtype)).reshape(-1)
    marks = mask_of(source).reshape(-1)
    is_chosen = (marks != 0) | op.machine.made_nans(data)
    marks = np.where(marks & (OPEN | FRESH), OPEN, is_chosen * UNSPECIFIED)
    if old.has_spare_bits or new.has_spare_bits:
        number = unsigned(data.view(f"u{data.itemsize}"), old.width).astype(np.uint64)
        bits = (number[:, None] >> np.arange(old.width, dtype=np.uint64)) & 1
        number = (bits.reshape(-1, new.width) << np.arange(new.width, dtype=np.uint64)).sum(axis=1)
        result = (
            number.astype(f"u{new.dtype.itemsize}").view(new.dtype) if new.is_float else wrapped(number, new)
        )
    else:
        result = data.view(new.dtype)
    marks = np.bitwise_or.reduce(np.repeat(marks, old.width).reshape(-1, new.width), axis=1)
    return reshaped(partial(result, marks), new.sizes)


def _below(shape: Sequence[int], limits: Sequence[int]) -> Datum:
    mask = np.zeros(shape or [1], np.bool_)
    mask[tuple(slice(max(limit, 0)) for limit in limits)] = True
    return mask.reshape(shape)


@executes("vector.constant_mask")
def constant_mask(op: Instruction) -> Datum:
    return _below(op.type.sizes, op.attribute("mask_dim_sizes"))


@executes("vector.create_mask")
def create_mask(op: Instruction, *limits: Datum) -> Datum:
    if Partial in map(type, limits):
        return undefined(op.type.sizes, op.dtype)
    return _below(op.type.sizes, integers(op, limits))


_MASKABLE = frozenset(
    f"vector.{name}"
    for name in (
        "contract",
        "gather",
        "multi_reduction",
        "outerproduct",
        "reduction",
        "transfer_read",
        "transfer_write",
    )
)


def _require_maskable(op: Instruction) -> None:
    for node in op.body.nodes:
        if node.name not in _MASKABLE:
            raise node.unsupported(f"the reference cannot run {node} under a mask")


@executes("vector.mask", check=_require_maskable)
def mask(op: Instruction, lanes: Datum, *passthru: Datum) -> Datum:
    """The masked op looks the mask up."""
    op.machine.vector_mask = defined(op, lanes, "a mask")
    results = op.body.run([])
    op.machine.vector_mask = None
    if passthru:
        results[0] = chosen(lanes, results[0], passthru[0])
    elif op.body.nodes and op.body.nodes[0].name == "vector.gather":
        results[0] = chosen(lanes, results[0], Partial(np.zeros((), op.dtype), np.asarray(OPEN)))
    return as_result(results)


@executes("vector.print")
def print_value(op: Instruction, *operands: Datum) -> None:
    literal = op.attribute("stringLiteral")
    if literal is not None:
        printing.write(op, literal)
        return
    for value, type_ in zip(operands, op.operand_types, strict=True):
        is_index = str(getattr(type_.mlir, "element_type", type_.mlir)) == "index"
        if type_.kind == "vector":
            printing.record(op, value, type_)
            shown = unsigned(data_of(value), 64) if is_index else value
            printing.write(op, vector_text(reshaped(shown, shown.shape or [1])))
        else:
            print_number(op, value, type_, is_index)
    printing.write(op, _PUNCTUATION[op.keyword("punctuation", "newline")])
