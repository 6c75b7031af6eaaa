"""A DMA that is awaited before anything else touches memory is a plain copy.

Any other stays, and so is a gap: to copy at its start or at its wait would hide a fault of its timing.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Module, Op, Value, children, ir, walk
from mlirguard.ir.editing import Replacements
from mlirguard.model.scope import constant_number
from mlirguard.ops import Role

STARTS = ("memref.dma_start", "affine.dma_start")
_WAITS = ("memref.dma_wait", "affine.dma_wait")


class _Place(NamedTuple):
    memref: Value
    map: ir.AffineMap
    inputs: Sequence[Value]

    @property
    def key(self) -> object:
        return self.memref, self.map, [_number_or_value(each) for each in self.inputs]

    def shifted(self, distance: Value) -> list[Value]:
        """The indices of the element that lies `distance` further on in memory."""
        indices = []
        for axis in reversed(range(self.memref.type.rank)):
            part = ir.AffineMapAttr.get(self.map.get_submap([axis]))
            start = b.value("affine.apply", self.inputs, b.type_("index"), map=part)
            index = b.binary("arith.addi", start, distance)
            if axis:
                size = b.size_of(self.memref, axis)
                index, distance = (b.binary(name, index, size) for name in ("arith.remsi", "arith.divsi"))
            indices.append(index)
        return indices[::-1]


def _number_or_value(value: Value) -> object:
    return value if (number := constant_number(value)) is None else number


def _take_place(op: Op, operands: list[Value], map_name: str) -> _Place:
    memref = operands.pop(0)
    has_map = map_name in op.attributes
    map_ = op.attributes[map_name].value if has_map else ir.AffineMap.get_identity(memref.type.rank)
    return _Place(memref, map_, [operands.pop(0) for _ in range(map_.n_inputs)])


def copy_awaited(module: Module) -> None:
    replace = Replacements()
    for start in (op for op in walk(module.operation) if op.name in STARTS):
        siblings = list(children(start.block))
        following = siblings[siblings.index(start) + 1 :]
        wait = next(op for op in following if ops.role(op) not in (Role.CONSTANT, Role.SCALAR))
        if wait.name in _WAITS and _write_copy(start, wait):
            replace(start)
            replace(wait)
    replace.finish()


def _write_copy(start: Op, wait: Op) -> bool:
    rest, awaited = list(start.operands), list(wait.operands)
    source, target = (_take_place(start, rest, name) for name in ("src_map", "dst_map"))
    # In the memref dialect, the count comes before the tag.
    early = [] if "tag_map" in start.attributes else [rest.pop(0)]
    tag = _take_place(start, rest, "tag_map")
    count, *striding = early + rest
    if _take_place(wait, awaited, "tag_map").key != tag.key:
        return False
    if _number_or_value(awaited[0]) != _number_or_value(count):
        return False
    types = [place.memref.type for place in (source, target)]
    is_dense = all(
        each.rank and each.layout == ir.AffineMapAttr.get(ir.AffineMap.get_identity(each.rank))
        for each in types
    )
    # The stride is that of the side in the default memory space.
    is_strided = [bool(striding) and each.memory_space is None for each in types]
    if not is_dense or types[0].element_type != types[1].element_type or sum(is_strided) != bool(striding):
        return False

    def indices(place: _Place, has_stride: bool, number: Value) -> list[Value]:
        if has_stride:
            stride, run = striding
            row, column = (b.binary(name, number, run) for name in ("arith.divsi", "arith.remsi"))
            number = b.binary("arith.addi", b.binary("arith.muli", row, stride), column)
        return place.shifted(number)

    def copy(number: Value) -> None:
        element = b.load(source.memref, indices(source, is_strided[0], number))
        b.store(element, target.memref, indices(target, is_strided[1], number))

    with b.at(start):
        # For its guard alone.
        b.load(tag.memref, tag.shifted(b.constant(0)))
        b.loop(count, copy)
    return True
