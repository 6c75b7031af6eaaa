"""The iteration space of a structured op, and its operands as arrays over that space."""

from __future__ import annotations

import copy
from collections.abc import Sequence

import numpy as np

from mlirguard.ir.affine import AffineMap
from mlirguard.ir.types import Array
from mlirguard.reference.checks import checked_indices, fail
from mlirguard.reference.fast.lanes import Cone, index_lanes
from mlirguard.reference.memory import MemRef
from mlirguard.reference.program import Instruction
from mlirguard.reference.values.partial import Datum, Key, Partial, compact, data_of, rearranged, spread


def loop_sizes(op: Instruction, maps: Sequence[AffineMap], shapes: Sequence[Sequence[int]]) -> list[int]:
    """The trip count of each loop. All operands must agree on it, and be large enough for their maps."""
    sizes: list[int] = [-1] * maps[0].dimensions
    for position, (affine_map, shape) in enumerate(zip(maps, shapes, strict=True)):
        for axis, (loop, size) in enumerate(zip(affine_map.plain, shape, strict=False)):
            if loop is not None and sizes[loop] not in (-1, size):
                message = f"has the size {size} in dimension {axis} of operand {position}, not {sizes[loop]}"
                fail(op, "shape-mismatch", message)
            if loop is not None:
                sizes[loop] = size
    for position, (affine_map, shape) in enumerate(zip(maps, shapes, strict=True)):
        for axis, (form, size) in enumerate(zip(affine_map.linear, shape, strict=False)):
            if form is not None and affine_map.plain[axis] is None and 0 not in sizes:
                reaches = [factor * (sizes[loop] - 1) for loop, factor in form.terms.items()]
                low = form.constant + sum(min(reach, 0) for reach in reaches)
                high = form.constant + sum(max(reach, 0) for reach in reaches)
                if low < 0 or high >= size:
                    where = f"dimension {axis} of operand {position}, of size {size}"
                    fail(op, "out-of-bounds", f"takes indices {low} to {high} of {where}")
    return sizes


def over_space(array: Array, affine_map: AffineMap, sizes: Sequence[int]) -> Array:
    """A view with an axis for each loop, of size 1 where the linear map ignores the loop."""
    array = np.asarray(array)
    if affine_map.plain == list(range(len(sizes))):
        return array
    shape, strides = [1] * len(sizes), [0] * len(sizes)
    corner: list[Datum] = []
    for form, stride in zip(affine_map.linear, array.strides, strict=True):
        assert form is not None
        corner.append(slice(form.constant, None))
        for loop, factor in form.terms.items():
            shape[loop] = sizes[loop]
            strides[loop] += factor * stride
    if array.dtype.kind == "V" or array.dtype.isbuiltin == 2:
        # as_strided describes its dtype in text, which the types of ml_dtypes do not survive.
        return over_space(array.view(f"u{array.itemsize}"), affine_map, sizes).view(array.dtype)
    return np.lib.stride_tricks.as_strided(array[(*corner, ...)], shape, strides)


def slab_at(place: Key, step: Key, reduced: Sequence[int]) -> Key:
    """The slab that is `step` along the `reduced` loops, and `place` along the others."""
    return tuple(step[loop] if loop in reduced else cut for loop, cut in enumerate(place))


class Space:
    def __init__(
        self,
        op: Instruction,
        maps: Sequence[AffineMap],
        operands: Sequence[Datum],
        shapes: Sequence[Sequence[int]],
    ) -> None:
        self.op, self.maps, self.operands = op, maps, operands
        self.sizes = loop_sizes(op, maps, shapes)
        self._views: dict[int, Datum] = {}

    def view(self, position: int) -> Datum:
        """An operand with an axis for each loop, without a copy; None if its map is not linear."""
        if position not in self._views:
            operand, affine_map = self.operands[position], self.maps[position]
            if None in affine_map.linear:
                return None
            contents = operand.peek() if type(operand) is MemRef else operand
            view = rearranged(lambda x: over_space(x, affine_map, self.sizes), contents)
            self._views[position] = spread(self._observed(operand, view), self.sizes)
        return self._views[position]

    def lanes(self, position: int, key: Key) -> Datum:
        """An operand over the slab `key`, with size 1 along each loop that does not change it."""
        view = self.view(position)
        if view is not None:
            return compact(view[key])
        operand = self.operands[position]
        indices = self.maps[position].apply(*index_lanes(key, range(len(key))))
        checked = checked_indices(self.op, operand.shape, [np.asarray(index) for index in indices])
        return (
            operand.observed(self.op, operand.peek(checked)) if type(operand) is MemRef else operand[checked]
        )

    def run(self, cone: Cone, key: Key) -> Sequence[Datum]:
        return cone.run([self.lanes(i, key) for i in cone.arguments], index_lanes(key, cone.dimensions))

    def varying(self, cone: Cone) -> set[int]:
        """The loops along which what `cone` computes can change."""
        loops = set(cone.dimensions)
        for position in cone.arguments:
            view = self.view(position)
            shape = self.sizes if view is None else compact(view).shape
            loops.update(loop for loop, size in enumerate(shape) if size > 1)
        return {loop for loop in loops if self.sizes[loop] > 1}

    def strides(self, cone: Cone) -> list[int]:
        """How far apart in memory, along each loop, are the elements of the largest operand of `cone`."""
        views = [data_of(view) for view in map(self.view, cone.arguments) if view is not None]
        if not views:
            return list(range(len(self.sizes), 0, -1))
        return [abs(stride) for stride in max(views, key=lambda view: compact(view).size).strides]

    def narrowed(self, sizes: list[int]) -> Space:
        """The same space with some loops cut to their first iteration."""
        if sizes == self.sizes:
            return self
        narrow = copy.copy(self)
        key = tuple(slice(size) for size in sizes)
        narrow.sizes, narrow._views = sizes, {position: view[key] for position, view in self._views.items()}
        return narrow

    def _observed(self, operand: Datum, view: Datum) -> Datum:
        # An op that only copies may move fresh memory, as memref.copy may.
        is_read = type(operand) is MemRef and type(view) is Partial and self.op.body.nodes
        return operand.observed(self.op, view) if is_read else view
