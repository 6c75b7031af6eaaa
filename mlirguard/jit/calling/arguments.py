"""Lays out the arguments of one call in memory that the runtime knows of."""

from __future__ import annotations

import ctypes
import functools
import re
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlirguard import runtime
from mlirguard.ir.bindings import Type, ir
from mlirguard.ir.evaluation import Overlap
from mlirguard.ir.formats import dense_strides
from mlirguard.ir.types import Array, dtype_of, is_memref
from mlirguard.jit.calling import values
from mlirguard.jit.calling.compiled import Compiled
from mlirguard.jit.calling.layouts import Layout, Variation, choose_layout
from mlirguard.jit.memrefs import Shape, fresh_bytes, shape_of_memref
from mlirguard.results import GapKind
from mlirguard.support.errors import Unsupported
from mlirguard.support.records import dataclass

# From this size on, an argument is used where it lies: the child's writes do not reach its parent.
_IN_PLACE_BYTES = 1 << 18


@dataclass
class Placed:
    record: Any
    base: int
    layout: Layout
    type: Type

    def contents(self) -> Array:
        return values.from_stored(values.view_at(self.base, self.layout, dtype_of(self.type)), self.type)


class Arguments:
    """They stay in place as long as this object lives."""

    def __init__(self, compiled: Compiled, variation: Variation | None, refill: bool) -> None:
        self._compiled, self._variation, self._refill = compiled, variation, refill
        # By position: the memrefs, and those of them that lie in one buffer.
        self.passed: dict[int, Placed] = {}
        self.shared: dict[int, Placed] = {}
        self._in_place: list[Array] = []
        self._kept: list[object] = []

    def hold(self, data: bytes) -> int:
        """The address of a copy of `data`, aligned for any value of its size."""
        alignment = min(1 << len(data).bit_length(), 1 << 16)
        storage = ctypes.create_string_buffer(len(data) + alignment)
        self._kept.append(storage)
        address = -(-ctypes.addressof(storage) // alignment) * alignment
        ctypes.memmove(address, data, len(data))
        return address

    def slots(
        self, position: int, arguments: Sequence[Array], result_shapes: Sequence[Sequence[int]] | None
    ) -> list[int]:
        """The addresses of the LLVM parameters that make up one argument."""
        convention = self._compiled.convention
        type_ = convention.compiled.arguments[position]
        if not is_memref(type_):
            return [self.hold(values.encode(arguments[position], type_))]
        array = values.to_stored(arguments[position], type_) if position < len(arguments) else None
        sizes = self._out_parameter_sizes(position, result_shapes) if array is None else array.shape
        passed = self.passed[position] = self.shared.get(position) or self._place(
            position, type_, sizes, array
        )
        allocated = passed.base if self._compiled.fenced else ctypes.addressof(passed.record)
        words = [allocated, passed.base, passed.layout.offset, *sizes, *passed.layout.strides]
        if isinstance(type_, ir.UnrankedMemRefType):
            words = [len(sizes), self.hold(struct.pack(f"={len(words)}q", *words))]
        elif convention.bare_pointers:
            words = [passed.base]
        first = self.hold(struct.pack(f"={len(words)}q", *words))
        return [first + 8 * i for i in range(len(words))]

    def _out_parameter_sizes(
        self, position: int, result_shapes: Sequence[Sequence[int]] | None
    ) -> tuple[int, ...]:
        convention = self._compiled.convention
        type_ = convention.compiled.arguments[position]
        if isinstance(type_, ir.MemRefType) and type_.has_static_shape:
            return tuple(type_.shape)
        if result_shapes is None:
            raise Unsupported(f"the size of the out-parameter {type_} is not known")
        return tuple(result_shapes[convention.results.index(("argument", position))])

    def _place(self, position: int, type_: Type, sizes: tuple[int, ...], array: Array | None) -> Placed:
        parameter, dtype = self._compiled.parameters[position], dtype_of(type_)
        layout = self._layout(position, type_, sizes)
        low, high = layout.ends
        low = min(low, 0)
        in_place = array is not None and self._can_use_in_place(array, layout)
        address = array.ctypes.data if array is not None and in_place else None
        count = (high - low) * dtype.itemsize
        record = self._borrow(position, address, count, parameter.read_only)
        passed = Placed(record, record.data - low * dtype.itemsize, layout, type_)
        if in_place or (array is not None and not self._is_needed(position, array)):
            return passed
        if array is None or count > array.nbytes:
            ctypes.memset(record.data, fresh_bytes(type_.element_type)[self._refill], count)
        if array is not None:
            target = values.view_at(passed.base, layout, dtype)
            target[...] = array
            if layout.overlaps and target.tobytes() != array.tobytes():
                raise Unsupported(
                    f"argument {position} has unequal values where its strides {list(layout.strides)} overlap"
                )
        return passed

    def share(self, overlap: Overlap, arguments: Sequence[Array]) -> None:
        """Place two arguments in one buffer."""
        first, second, shift = overlap
        types, parameters = self._compiled.convention.compiled.arguments, self._compiled.parameters
        layouts = {n: self._layout(n, types[n], arguments[n].shape) for n in (first, second)}
        are_dense = all(each == Layout(each.sizes, dense_strides(each.sizes)) for each in layouts.values())
        if not are_dense and (shift or layouts[first] != layouts[second]):
            raise Unsupported(f"as they are compiled, the arguments {first} and {second} cannot overlap so")
        dtype, low = dtype_of(types[first]), min(layouts[first].ends[0], 0)
        count = (max(layouts[first].ends[1], shift + layouts[second].ends[1]) - low) * dtype.itemsize
        read_only = parameters[first].read_only and parameters[second].read_only
        record = self._borrow(first, None, count, read_only)
        for position, start in ((first, 0), (second, shift)):
            base = record.data + (start - low) * dtype.itemsize
            self.shared[position] = Placed(record, base, layouts[position], types[position])
            stored = values.to_stored(arguments[position], types[position])
            values.view_at(base, layouts[position], dtype)[...] = stored

    def _borrow(self, position: int, address: int | None, count: int, read_only: bool) -> Any:
        site = self._compiled.parameters[position].site
        if not (record := runtime.library().mlirguard_borrow(site, address, count, read_only)):
            raise Unsupported(
                f"there is no room for the {count} bytes of argument {position}", GapKind.RESOURCES
            )
        return record.contents

    def _layout(self, position: int, type_: Type, sizes: tuple[int, ...]) -> Layout:
        given = self._compiled.options.arg_strides.get(position)
        wish = self._variation.wish if self._variation else "plain"
        if isinstance(type_, ir.UnrankedMemRefType):
            unknown = (None,) * len(sizes)
            is_given = given is not None and len(given) == len(sizes)
            return choose_layout(Shape(unknown, unknown, 0, not is_given), sizes, "plain", given)
        shape = shape_of_memref(type_)
        if shape.rank != len(sizes) or any(
            n not in (None, m) for n, m in zip(shape.sizes, sizes, strict=True)
        ):
            raise Unsupported(f"argument {position} has the shape {list(sizes)}, but is compiled as {type_}")
        return choose_layout(shape, sizes, wish, given)

    def _is_needed(self, position: int, array: Array) -> bool:
        """Untouched pages cost nothing, and read as zeros."""
        convention = self._compiled.convention
        if (
            not self._compiled.parameters[position].is_used
            and ("argument", position) not in convention.results
        ):
            return False
        return any(array.strides) or array.size == 0 or any(array.flat[:1].tobytes())

    def _can_use_in_place(self, array: Array, layout: Layout) -> bool:
        usable = (
            array.nbytes >= _IN_PLACE_BYTES
            and not self._compiled.fenced
            and array.flags.c_contiguous
            and array.flags.aligned
            and layout == Layout(array.shape, dense_strides(array.shape))
            and not any(np.may_share_memory(array, other) for other in self._in_place)
            and self._is_private(array.ctypes.data, array.nbytes)
        )
        if usable:
            self._in_place.append(array)
        return usable

    def _is_private(self, start: int, count: int) -> bool:
        """Whether this process can write to the range without another one, or a file, seeing it."""
        end = start + count
        for low, high in self._private_ranges:
            if low <= start < high:
                start = high
        return start >= end

    @functools.cached_property
    def _private_ranges(self) -> list[tuple[int, int]]:
        try:
            with open("/proc/self/maps", "rb") as maps:
                spans = re.findall(rb"\n(\w+)-(\w+) rw-p", maps.read())
        except OSError:
            return []
        return [(int(low, 16), int(high, 16)) for low, high in spans]
