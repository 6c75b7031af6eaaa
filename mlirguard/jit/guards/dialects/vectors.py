"""Vector accesses become calls that check and move each lane, through the runtime's scratch slots."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Op, Type, Value, ir
from mlirguard.ir.formats import dense_strides
from mlirguard.jit.gaps import refusal
from mlirguard.jit.guards import calls
from mlirguard.jit.guards.dialects import packing
from mlirguard.jit.guards.dialects.accesses import check_element
from mlirguard.jit.guards.hoisting import surely_inside
from mlirguard.jit.guards.state import Guard, Guarding
from mlirguard.jit.memrefs import bit_width, shape_of_memref, stored_bytes
from mlirguard.model.scope import constant_number
from mlirguard.runtime import MAX_RANK, Access, Lanes, Slot
from mlirguard.support.records import dataclass

_MOST_ROWS_UNROLLED = 32


@dataclass
class _Transfer:
    access: Access
    type: Type
    memref: Value
    indices: Sequence[Value]
    # What is written; or, for a read, what the lanes that are not read get.
    content: Value | None = None
    mask: Value | None = None
    lanes: Lanes = Lanes.IN_PLACE
    # For each axis: the memref's dimension (-1 for a broadcast), and whether it stops at that one's end.
    dimensions: Sequence[int] | None = None
    clipped: Sequence[bool] | None = None


def _axis_facts(transfer: _Transfer, sizes: Sequence[int]) -> list[int]:
    rank = transfer.memref.type.rank
    dimensions = transfer.dimensions
    if dimensions is None:
        # An index counts elements along the memref's last dimension, whatever the vector's shape.
        along = transfer.lanes is Lanes.IN_PLACE
        dimensions = [max(rank - len(sizes) + axis, -1) if along else -1 for axis in range(len(sizes))]
        mask_steps = list(dense_strides(sizes))
    else:
        # A transfer's mask has the memref's order of dimensions, and none for a broadcast.
        read = [
            (dimension, size) for dimension, size in zip(dimensions, sizes, strict=True) if dimension >= 0
        ]
        mask_steps = [math.prod(n for d, n in read if d > own) if own >= 0 else 0 for own in dimensions]
    facts = [len(sizes)]
    for axis, (size, dimension) in enumerate(zip(sizes, dimensions, strict=True)):
        clipped = transfer.clipped is not None and transfer.clipped[axis] and dimension >= 0
        facts += [size, dimension, clipped, mask_steps[axis]]
    return facts


def _is_packed(guarding: Guarding, transfer: _Transfer) -> bool:
    """MLIR loads or stores a row whole only if it is contiguous, and if no lane may be left out."""
    memref, flags = transfer.memref.type, transfer.type
    if not packing.is_of_flags(flags) or memref.element_type != flags.element_type or not flags.rank:
        return False
    is_row = transfer.dimensions is None or transfer.dimensions[-1] == memref.rank - 1 >= 0
    is_row = is_row and transfer.lanes is Lanes.IN_PLACE and shape_of_memref(memref).strides[-1:] == (1,)
    if not is_row or flags.shape[-1] == 1:
        return False
    start = constant_number(transfer.indices[-1])
    fits = start is not None and 0 <= start <= memref.shape[-1] - flags.shape[-1]
    is_whole = fits or not (transfer.clipped and transfer.clipped[-1])
    is_packed = (
        guarding.packs_flags and is_whole and (transfer.mask is None or bool(constant_number(transfer.mask)))
    )
    guarding.assumptions.add(packing.PACKED if is_packed else packing.BYTEWISE)
    return is_packed


def _write_transfer(guarding: Guarding, op: Op, transfer: _Transfer) -> None:
    if not isinstance(transfer.memref.type, ir.MemRefType) or transfer.type.rank > MAX_RANK:
        raise refusal(op)
    flags = transfer.type if _is_packed(guarding, transfer) else None
    if flags is not None:
        content = None if transfer.content is None else packing.pack(transfer.content)
        transfer = replace(transfer, type=packing.bytes_for(flags), content=content, mask=None)
    element, sizes = transfer.memref.type.element_type, transfer.type.shape
    lanes = 1
    if isinstance(element, ir.VectorType):
        lanes, sizes = math.prod(element.shape), sizes[: len(sizes) - element.rank]
    if stored_bytes(element) != lanes * stored_bytes(transfer.type.element_type):
        raise refusal(op, "changes the size of the elements, which cannot be compiled")
    result = transfer.type if transfer.access is Access.READ else None

    def by_the_runtime() -> Value | None:
        if transfer.content is not None:
            calls.write_slot(Slot.DATA, transfer.content)
        if transfer.mask is not None:
            calls.write_slot(Slot.MASK, transfer.mask)
        facts = [transfer.access, *calls.view_facts(transfer.memref), *transfer.indices]
        facts += [transfer.lanes, transfer.mask is not None, *_axis_facts(transfer, sizes)]
        guarding.calls.checked("transfer", guarding.site(op), facts)
        return None if result is None else calls.read_slot(Slot.DATA, result)

    inside = None
    if (extents := _plain_extents(transfer)) is not None and op not in guarding.watched:
        inside = surely_inside(guarding, op, transfer.memref, transfer.access, transfer.indices, extents)
    if inside is not None and extents is not None:
        guarding.replace(op, b.branch(inside, lambda: _directly(transfer, extents), by_the_runtime, result))
    else:
        read = by_the_runtime()
        read = read if read is None or flags is None else packing.unpack(read, flags)
        guarding.replace(op, [] if read is None else [read])


def _plain_extents(transfer: _Transfer) -> list[int] | None:
    """If it moves a block of whole rows, perhaps then broadcast along leading axes: that block's sizes."""
    memref, sizes = transfer.memref.type, list(transfer.type.shape)
    element = memref.element_type
    if transfer.mask is not None or not sizes or element != transfer.type.element_type:
        return None
    if bit_width(element) != 8 * stored_bytes(element) or shape_of_memref(memref).strides[-1:] != (1,):
        return None
    dimensions = list(
        range(memref.rank - len(sizes), memref.rank) if transfer.dimensions is None else transfer.dimensions
    )
    count = sum(dimension >= 0 for dimension in dimensions)
    is_minor = dimensions[len(sizes) - count :] == list(range(memref.rank - count, memref.rank))
    extents = sizes[len(sizes) - count :]
    return extents if is_minor and math.prod(extents[:-1]) <= _MOST_ROWS_UNROLLED else None


def _directly(transfer: _Transfer, extents: list[int]) -> Value | None:
    memref, element = transfer.memref, transfer.type.element_type
    if not extents:
        return b.value("vector.broadcast", [b.load(memref, transfer.indices)], transfer.type)
    row_type = ir.VectorType.get(extents[-1:], element)
    block = b.value("ub.poison", (), ir.VectorType.get(extents, element))
    for position in itertools.product(*map(range, extents[:-1])):
        steps = [0] * (len(transfer.indices) - len(extents)) + [*position, 0]
        place = [b.binary("arith.addi", i, step) for i, step in zip(transfer.indices, steps, strict=True)]
        within = {"static_position": ir.DenseI64ArrayAttr.get(position)}
        if transfer.access is Access.WRITE and transfer.content is not None:
            row = b.value("vector.extract", [transfer.content], row_type, **within)
            b.create("vector.store", [row, memref, *place])
        else:
            row = b.value("vector.load", [memref, *place], row_type)
            block = b.value("vector.insert", [row, block], block.type, **within)
    return b.value("vector.broadcast", [block], transfer.type) if transfer.access is Access.READ else None


def _with_map(op: Op, transfer: _Transfer) -> _Transfer:
    results = op.attributes["permutation_map"].value.results
    transfer.dimensions = [r.position if isinstance(r, ir.AffineDimExpr) else -1 for r in results]
    transfer.clipped = [not promise.value for promise in op.attributes["in_bounds"]]
    transfer.mask = op.operands[len(op.operands) - 1] if op.attributes["operandSegmentSizes"][3] else None
    return transfer


def _transfer_read(guarding: Guarding, op: Op) -> None:
    memref, *rest = op.operands
    rank, type_ = memref.type.rank, op.result.type
    transfer = _with_map(op, _Transfer(Access.READ, type_, memref, rest[:rank]))
    if transfer.mask is not None or any(transfer.clipped or ()):
        transfer.content = b.value("vector.broadcast", [rest[rank]], type_)
    _write_transfer(guarding, op, transfer)


def _transfer_write(guarding: Guarding, op: Op) -> None:
    vector, memref, *rest = op.operands
    transfer = _Transfer(Access.WRITE, vector.type, memref, rest[: memref.type.rank], vector)
    _write_transfer(guarding, op, _with_map(op, transfer))


def _load(guarding: Guarding, op: Op) -> None:
    memref, *indices = op.operands
    if memref.type.element_type == op.result.type:
        check_element(guarding, op, memref, indices, Access.READ)
    else:
        _write_transfer(guarding, op, _Transfer(Access.READ, op.result.type, memref, indices))


def _store(guarding: Guarding, op: Op) -> None:
    vector, memref, *indices = op.operands
    if memref.type.element_type == vector.type:
        check_element(guarding, op, memref, indices, Access.WRITE)
    else:
        _write_transfer(guarding, op, _Transfer(Access.WRITE, vector.type, memref, indices, vector))


def _masked(access: Access, lanes: Lanes) -> Guard:
    def guard(guarding: Guarding, op: Op) -> None:
        memref, *indices, mask, vector = op.operands
        if lanes is Lanes.INDEXED:
            offsets = indices.pop()
            if stored_bytes(offsets.type.element_type) < 8:
                offsets = b.value("arith.extsi", [offsets], b.with_element(offsets.type, b.type_("i64")))
            calls.write_slot(Slot.INDEX, offsets)
        _write_transfer(guarding, op, _Transfer(access, vector.type, memref, indices, vector, mask, lanes))

    return guard


GUARDS: dict[str, Guard] = {
    "vector.transfer_read": _transfer_read,
    "vector.transfer_write": _transfer_write,
    "vector.load": _load,
    "vector.store": _store,
    "vector.maskedload": _masked(Access.READ, Lanes.IN_PLACE),
    "vector.maskedstore": _masked(Access.WRITE, Lanes.IN_PLACE),
    "vector.gather": _masked(Access.READ, Lanes.INDEXED),
    "vector.scatter": _masked(Access.WRITE, Lanes.INDEXED),
    "vector.expandload": _masked(Access.READ, Lanes.COMPRESSED),
    "vector.compressstore": _masked(Access.WRITE, Lanes.COMPRESSED),
}
