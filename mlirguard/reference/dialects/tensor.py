"""The tensor dialect. Results are views wherever NumPy can make one."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from mlirguard.reference import memory
from mlirguard.reference.checks import (
    checked_indices,
    checked_shape,
    defined,
    fail,
    integers,
    merged,
    require,
    require_claimed_sizes,
    require_same_shape,
)
from mlirguard.reference.fast.lanes import tabulate
from mlirguard.reference.program import Instruction
from mlirguard.reference.registry import executes, terminators
from mlirguard.reference.shapes import expanded_shape, kept_dimensions, slice_key, slice_parameters
from mlirguard.reference.values.partial import (
    Canvas,
    Datum,
    converted,
    joined,
    rearranged,
    reshaped,
    spread,
    stacked,
    undefined,
)
from mlirguard.reference.values.types import ValueType

terminators("tensor.yield")


def _new_shape(op: Instruction, dynamic: Sequence[Datum]) -> tuple[int, ...]:
    return checked_shape(op, merged(op, op.type.shape, dynamic), op.dtype)


def _as_result_type(op: Instruction, shape: Sequence[int]) -> tuple[int, ...]:
    if not op.type.admits(tuple(shape)):
        fail(op, "shape-mismatch", f"has the sizes {list(shape)}, which {op.type.mlir} does not admit")
    return tuple(shape)


@executes("tensor.empty")
def empty(op: Instruction, *dynamic: Datum) -> Datum:
    return undefined(_new_shape(op, dynamic), op.dtype)


@executes("tensor.splat")
def splat(op: Instruction, value: Datum, *dynamic: Datum) -> Datum:
    return spread(value, _new_shape(op, dynamic))


@executes("tensor.from_elements", "vector.from_elements")
def from_elements(op: Instruction, *elements: Datum) -> Datum:
    return reshaped(stacked(elements), op.type.sizes) if elements else np.empty(op.type.sizes, op.dtype)


@executes("tensor.generate")
def generate(op: Instruction, *dynamic: Datum) -> Datum:
    return tabulate(op, _new_shape(op, dynamic))


@executes("tensor.extract", lanes=True)
def extract(op: Instruction, tensor: Datum, *indices: Datum) -> Datum:
    try:
        if not op.machine.in_lanes and min(indices, default=0) >= 0:
            return tensor[indices]
    except (IndexError, TypeError):
        pass
    return memory.element(op, tensor, indices)


@executes("tensor.insert", updates=1)
def insert(op: Instruction, value: Datum, target: Canvas, *indices: Datum) -> None:
    target[checked_indices(op, target.shape, indices)] = value


@executes("tensor.cast")
def cast(op: Instruction, tensor: Datum) -> Datum:
    require_claimed_sizes(op, tensor.shape)
    return tensor


@executes("tensor.collapse_shape")
def collapse_shape(op: Instruction, tensor: Datum) -> Datum:
    shape = [math.prod(tensor.shape[axis] for axis in group) for group in op.attribute("reassociation")]
    return reshaped(tensor, shape)


@executes("tensor.expand_shape")
def expand_shape(op: Instruction, tensor: Datum, *dynamic: Datum) -> Datum:
    return reshaped(tensor, checked_shape(op, expanded_shape(op, tensor.shape, dynamic), tensor.dtype))


@executes("tensor.reshape")
def reshape(op: Instruction, tensor: Datum, sizes: Datum) -> Datum:
    shape = defined(op, sizes, "a size").tolist()
    if math.prod(shape) != math.prod(tensor.shape) or min(shape, default=0) < 0:
        fail(op, "shape-mismatch", f"reshapes {list(tensor.shape)} to {shape}")
    return reshaped(tensor, checked_shape(op, _as_result_type(op, shape), tensor.dtype))


@executes("tensor.extract_slice")
def extract_slice(op: Instruction, *operands: Datum) -> Datum:
    offsets, sizes, steps = slice_parameters(op, operands, operands[0].shape)
    if 0 in steps or 0 in sizes:
        checked_shape(op, sizes, op.dtype)
    return reshaped(
        spread(operands[0][slice_key(offsets, sizes, steps)], sizes), _reduced(op, sizes, op.type)
    )


def _reduced(op: Instruction, sizes: Sequence[int], type_: ValueType) -> list[int]:
    """The sizes of a slice, less the unit dimensions that its type drops."""
    return [sizes[axis] for axis in kept_dimensions(op.attribute("static_sizes"), type_.shape)]


@executes("tensor.insert_slice", updates=1)
def insert_slice(op: Instruction, *operands: Datum) -> None:
    source, target = operands[:2]
    offsets, sizes, steps = slice_parameters(op, operands, target.shape)
    require_same_shape(op, source.shape, _reduced(op, sizes, op.operand_types[0]))
    if any(step == 0 and size > 1 for size, step in zip(sizes, steps, strict=True)):
        fail(op, "invalid-step", "writes several elements to one place")
    target[slice_key(offsets, sizes, steps)] = reshaped(source, sizes)


@executes("tensor.parallel_insert_slice")
def parallel_insert_slice(op: Instruction, source: Datum, _: Datum, *dynamic: Datum) -> None:
    insert_slice(op, source, op.machine.shared_outputs[op.operands[1]], *dynamic)


@executes("tensor.concat")
def concat(op: Instruction, *tensors: Datum) -> Datum:
    axis = op.attribute("dim")
    shape = list(tensors[0].shape)
    for tensor in tensors:
        shape[axis] = tensor.shape[axis]
        require_same_shape(op, tensor.shape, shape)
    shape[axis] = sum(tensor.shape[axis] for tensor in tensors)
    checked_shape(op, _as_result_type(op, shape), op.dtype)
    return joined(tensors, axis)


@executes("tensor.pad")
def pad(op: Instruction, *operands: Datum) -> Datum:
    (source,), low, high = op.segments(operands)
    before, after = merged(op, op.attribute("static_low"), low), merged(op, op.attribute("static_high"), high)
    # Front ends crop with a negative constant.
    if min(integers(op, [*low, *high]), default=0) < 0:
        fail(op, "negative-size", f"is given the padding {before} and {after}")
    sizes = [sum(parts) for parts in zip(before, source.shape, after, strict=True)]
    shape = checked_shape(op, _as_result_type(op, sizes), op.dtype)
    result = Canvas.copy_of(tabulate(op, shape), op.dtype)
    kept = source[tuple(slice(max(-a, 0), max(n - a, 0)) for a, n in zip(before, shape, strict=True))]
    result[slice_key([max(a, 0) for a in before], kept.shape, [1] * len(shape))] = kept
    return result.value()


def _addresses(
    op: Instruction, shape: Sequence[int], axes: Sequence[int], indices: Datum
) -> tuple[Datum, ...]:
    """An index for each dimension, of the shape that a gather gives if it drops no dimension."""
    batch = indices.shape[:-1]
    grid = np.indices([1 if axis in axes else size for axis, size in enumerate(shape)], sparse=True)
    key: list[Datum] = list(grid)
    for position, axis in enumerate(axes):
        key[axis] = reshaped(converted(indices[..., position], np.dtype(np.int64)), batch + (1,) * len(shape))
    return tuple(np.broadcast_arrays(*checked_indices(op, shape, key)))


def _require_unique(op: Instruction, indices: Datum) -> None:
    if op.attribute("unique"):
        rows = defined(op, indices).reshape(-1, indices.shape[-1])
        require(op, len(np.unique(rows, axis=0)) == len(rows), "duplicate-index", "is given an index twice")


@executes("tensor.gather")
def gather(op: Instruction, source: Datum, indices: Datum) -> Datum:
    axes = op.attribute("gather_dims")
    _require_unique(op, indices)
    result = source[_addresses(op, source.shape, axes, indices)]
    if result.ndim == len(op.type.shape):
        return result
    return rearranged(lambda x: x.squeeze(tuple(indices.ndim - 1 + axis for axis in axes)), result)


@executes("tensor.scatter", updates=1)
def scatter(op: Instruction, source: Datum, target: Canvas, indices: Datum) -> None:
    key = _addresses(op, target.shape, op.attribute("scatter_dims"), indices)
    _require_unique(op, indices)
    require_same_shape(op, [math.prod(source.shape)], [key[0].size])
    target[key] = reshaped(source, key[0].shape)
