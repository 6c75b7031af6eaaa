"""StableHLO's constants and data movement."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from mlirguard.ir.types import Array
from mlirguard.reference.checks import defined
from mlirguard.reference.control import as_result
from mlirguard.reference.dialects.frontends.stablehlo import numbers
from mlirguard.reference.dialects.frontends.whole import moves, narrowed, padded, specifies
from mlirguard.reference.program import Instruction
from mlirguard.reference.values.attributes import named_constant
from mlirguard.reference.values.partial import Canvas, Datum, joined, rearranged


def _sizes(op: Instruction, given: Sequence[Datum]) -> list[int]:
    """The result's, which the dynamic form of an op has as an operand."""
    return list(defined(op, given[0], "a size").tolist() if given else op.type.sizes)


def _indices(op: Instruction, value: Datum) -> Array:
    data = np.asarray(defined(op, value))
    return (np.minimum(data, np.uint64(1 << 62)) if data.dtype == np.uint64 else data).astype(np.int64)


@specifies("stablehlo.constant", "chlo.constant")
def constant(op: Instruction) -> Datum:
    return op.cached(_value)


def _value(op: Instruction) -> Datum:
    return named_constant(op.mlir, "value")


@specifies("stablehlo.optimization_barrier")
def barrier(op: Instruction, *operands: Datum) -> Datum:
    return as_result(operands)


@specifies("stablehlo.custom_call")
def custom_call(op: Instruction, *operands: Datum) -> Datum:
    """JAX says where a value lives with a call that returns it."""
    if (target := op.attribute("call_target_name").strip('"')) != "Sharding":
        raise op.unsupported(f"the reference does not know what the custom call {target} does")
    return as_result(operands)


@specifies("stablehlo.iota", "stablehlo.dynamic_iota")
def iota(op: Instruction, *shape: Datum) -> Datum:
    sizes = _sizes(op, shape)
    steps = narrowed(op, np.indices(sizes, sparse=True)[op.attribute("iota_dimension")])
    return np.broadcast_to(steps, sizes)


@specifies("stablehlo.get_dimension_size")
def dimension_size(op: Instruction, x: Datum) -> Datum:
    return np.array(x.shape[op.attribute("dimension")], np.int32)


@moves("stablehlo.reshape", "stablehlo.dynamic_reshape")
def reshape(op: Instruction, x: Array, *shape: Datum) -> Array:
    return x.reshape(_sizes(op, shape))


@moves("stablehlo.broadcast")
def broadcast(op: Instruction, x: Array) -> Array:
    return np.broadcast_to(x, (*op.attribute("broadcast_sizes"), *x.shape))


@moves("stablehlo.broadcast_in_dim", "stablehlo.dynamic_broadcast_in_dim")
def broadcast_in_dim(op: Instruction, x: Array, *shape: Datum) -> Array:
    sizes, axes = _sizes(op, shape), op.attribute("broadcast_dimensions")
    new = tuple(axis for axis in range(len(sizes)) if axis not in axes)
    return np.broadcast_to(np.expand_dims(x.transpose(np.argsort(axes).tolist()), new), sizes)


@moves("stablehlo.transpose")
def transpose(op: Instruction, x: Array) -> Array:
    return x.transpose(op.attribute("permutation"))


@moves("stablehlo.reverse")
def reverse(op: Instruction, x: Array) -> Array:
    return np.flip(x, op.attribute("dimensions"))


@moves("stablehlo.slice")
def slice_(op: Instruction, x: Array) -> Array:
    return x[tuple(map(slice, *map(op.attribute, ("start_indices", "limit_indices", "strides"))))]


@specifies("stablehlo.concatenate")
def concatenate(op: Instruction, *parts: Datum) -> Datum:
    return joined(parts, op.attribute("dimension"))


@specifies("stablehlo.pad")
def pad(op: Instruction, x: Datum, fill: Datum) -> Datum:
    edges = list(zip(op.attribute("edge_padding_low"), op.attribute("edge_padding_high"), strict=True))
    return rearranged(lambda a, b: padded(a, edges, b, op.attribute("interior_padding")), x, fill)


def _clamped(op: Instruction, x: Datum, starts: Sequence[Datum], sizes: Sequence[int]) -> tuple[slice, ...]:
    axes = zip(starts, x.shape, sizes, strict=True)
    firsts = [min(max(int(_indices(op, start)), 0), whole - size) for start, whole, size in axes]
    return tuple(slice(first, first + size) for first, size in zip(firsts, sizes, strict=True))


@specifies("stablehlo.dynamic_slice")
def dynamic_slice(op: Instruction, x: Datum, *starts: Datum) -> Datum:
    return x[_clamped(op, x, starts, op.attribute("slice_sizes"))]


@specifies("stablehlo.dynamic_update_slice")
def dynamic_update_slice(op: Instruction, x: Datum, update: Datum, *starts: Datum) -> Datum:
    result = Canvas.copy_of(x, op.dtype)
    result[_clamped(op, x, starts, update.shape)] = update
    return result.value()


def addresses(
    op: Instruction, rank: int, indices: Datum, shape: Sequence[int], attribute: str, fields: Sequence[str]
) -> tuple[list[Array], list[Array]]:
    """For gather and scatter: by axis of the operand, the start and the offset of each element of `shape`."""
    window, dropped, batching, index_batching, index_map, vector = (
        numbers(op, attribute, name) for name in (*fields, "index_vector_dim")
    )
    vector_axis, given = sum(vector), _indices(op, indices)
    vectors = np.moveaxis(given, vector_axis, 0) if vector_axis < given.ndim else given[None]
    places = np.indices(shape, sparse=True)
    batch = tuple(place for axis, place in enumerate(places) if axis not in window)
    starts, offsets = ([np.zeros((), np.int64)] * rank for _ in range(2))
    for axis, each in zip(index_map, vectors, strict=True):
        starts[axis] = each[batch]
    for axis, source in zip(batching, index_batching, strict=True):
        offsets[axis] = batch[source - (source > vector_axis)]
    for axis, source in zip((a for a in range(rank) if a not in dropped + batching), window, strict=True):
        offsets[axis] = places[source]
    return starts, offsets


_GATHER = (
    *("offset_dims", "collapsed_slice_dims", "operand_batching_dims"),
    *("start_indices_batching_dims", "start_index_map"),
)


@moves("stablehlo.gather")
def gather(op: Instruction, x: Array, indices: Datum) -> Array:
    field, sizes = functools.partial(numbers, op, "dimension_numbers"), op.attribute("slice_sizes")
    dropped = field("collapsed_slice_dims") + field("operand_batching_dims")
    shape = [size for axis, size in enumerate(indices.shape) if axis != sum(field("index_vector_dim"))]
    kept = (size for axis, size in enumerate(sizes) if axis not in dropped)
    for axis, size in zip(field("offset_dims"), kept, strict=True):
        shape.insert(axis, size)
    starts, offsets = addresses(op, x.ndim, indices, shape, "dimension_numbers", _GATHER)
    axes = zip(starts, offsets, x.shape, sizes, strict=True)
    key = tuple(np.clip(start, 0, whole - size) + offset for start, offset, whole, size in axes)
    return np.broadcast_to(x[key], shape)
