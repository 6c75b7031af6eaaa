"""One call of a compiled entry. This runs in a child, which it may damage at will."""

from __future__ import annotations

import ctypes
import mmap
import os
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from mlirguard import ops, runtime
from mlirguard.ir.bindings import Type, ir
from mlirguard.ir.evaluation import A_GLOBAL, Output, Overlap
from mlirguard.ir.types import Array, dtype_of, is_memref
from mlirguard.jit.calling import faults, values
from mlirguard.jit.calling.layouts import Layout, Variation, choose_layout
from mlirguard.jit.calling.linking import Executable, Libraries
from mlirguard.jit.calling.printing import read_log
from mlirguard.jit.calling.signature import Convention
from mlirguard.jit.guards.sites import Sites
from mlirguard.jit.memrefs import (
    Shape,
    alignment_of,
    dense_strides,
    fresh_bytes,
    shape_of_memref,
    stored_bytes,
)
from mlirguard.jit.records import JitOptions, Run
from mlirguard.results import GapKind
from mlirguard.runtime import FaultKind
from mlirguard.support.errors import Unsupported

# From this size on, an argument is used where it lies: the child's writes do not reach its parent.
_IN_PLACE_BYTES = 1 << 18


class Parameter(NamedTuple):
    site: int
    is_used: bool = True
    read_only: bool = False


@dataclass
class Compiled:
    convention: Convention
    parameters: list[Parameter]
    return_site: int
    sites: Sites
    executable: Executable
    libraries: Libraries
    options: JitOptions
    # It has no guards of its own; it may write where no guard sees it.
    fenced: bool
    opaque: bool
    # Milliseconds after which it is better compiled again with more care; 0 if it already was.
    patience: int
    # A run that ends well leaves nothing behind that the runtime cannot reset.
    is_repeatable: bool


@dataclass
class Answer:
    run: Run
    finished: bool = False
    results: list[Array] = field(default_factory=list)
    # The final contents of the source's memref arguments, where they may have changed.
    changed: dict[int, Array] = field(default_factory=dict)
    printed: list[Output] = field(default_factory=list)
    # By result: what else lies in its buffer.
    aliases: dict[int, frozenset[str]] = field(default_factory=dict)
    # The moment of a race's earlier access. Only a run that looks out for it can name its iteration.
    recall: int = 0


@dataclass
class _Passed:
    record: Any
    base: int
    layout: Layout
    type: Type

    def contents(self) -> Array:
        return values.from_stored(values.view_at(self.base, self.layout, dtype_of(self.type)), self.type)


class Invocation:
    def __init__(
        self, compiled: Compiled, variation: Variation | None, refill: bool, recalled: int = 0
    ) -> None:
        self._compiled = compiled
        self._recalled = recalled
        self._variation = variation
        self._refill = refill
        self._state = runtime.state()
        self._passed: dict[int, _Passed] = {}
        self._in_place: list[Array] = []
        self._kept: list[object] = []
        self._shared: dict[int, _Passed] = {}

    def __call__(
        self,
        arguments: Sequence[Array],
        result_shapes: Sequence[Sequence[int]] | None,
        overlap: Overlap | None = None,
    ) -> Answer:
        compiled, library = self._compiled, runtime.library()
        self._configure()
        if overlap is not None:
            self._share(overlap, arguments)
        slots = [
            slot
            for position in range(len(compiled.parameters))
            for slot in self._pass(position, arguments, result_shapes)
        ]
        places, size = self._result_places()
        returned = self._hold(bytes(size))
        packed = self._hold(struct.pack(f"={len(slots) + 1}Q", *slots, returned))
        if compiled.executable.is_indirect:
            packed = self._hold(struct.pack("=2Q", self._hold(struct.pack("=Q", packed)), returned))
        answer = Answer(Run())
        if library.mlirguard_run(compiled.executable.entry, packed):
            self._collect(answer, [returned + place for place in places])
            self._check_read_only(arguments)
        if answer.finished:
            library.mlirguard_audit()
        return self._conclude(answer)

    def _configure(self) -> None:
        compiled, state, options = self._compiled, self._state, self._compiled.options
        state.sites = self._hold(np.array(compiled.sites.words, np.int64).tobytes())
        state.watched, state.recalled = self._hold(bytes(compiled.sites.watched)), self._recalled
        state.ignored = faults.ignored_kinds(options)
        state.refill = self._refill
        state.reversed = self._variation is not None and self._variation.backward
        state.fenced, state.foreign = compiled.fenced, compiled.executable.calls_libraries
        state.memory_limit = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE // 2
        state.output_limit = options.max_printed_bytes
        state.stack_limit = min(options.max_stack_bytes, state.memory_limit)
        state.patience = compiled.patience
        state.user_alloc, state.user_free = compiled.libraries.user_alloc, compiled.libraries.user_free

    def _hold(self, data: bytes) -> int:
        """The address of a copy of `data`, aligned for any value of its size."""
        alignment = min(1 << len(data).bit_length(), 1 << 16)
        storage = ctypes.create_string_buffer(len(data) + alignment)
        self._kept.append(storage)
        address = -(-ctypes.addressof(storage) // alignment) * alignment
        ctypes.memmove(address, data, len(data))
        return address

    # ---- Arguments ----

    def _pass(
        self, position: int, arguments: Sequence[Array], result_shapes: Sequence[Sequence[int]] | None
    ) -> list[int]:
        """The addresses of the LLVM parameters that make up one argument."""
        convention = self._compiled.convention
        type_ = convention.compiled.arguments[position]
        if not is_memref(type_):
            return [self._hold(values.encode(arguments[position], type_))]
        array = values.to_stored(arguments[position], type_) if position < len(arguments) else None
        sizes = self._out_parameter_sizes(position, result_shapes) if array is None else array.shape
        passed = self._passed[position] = self._shared.get(position) or self._place(
            position, type_, sizes, array
        )
        allocated = passed.base if self._compiled.fenced else ctypes.addressof(passed.record)
        words = [allocated, passed.base, passed.layout.offset, *sizes, *passed.layout.strides]
        if isinstance(type_, ir.UnrankedMemRefType):
            words = [len(sizes), self._hold(struct.pack(f"={len(words)}q", *words))]
        elif convention.bare_pointers:
            words = [passed.base]
        first = self._hold(struct.pack(f"={len(words)}q", *words))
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

    def _place(self, position: int, type_: Type, sizes: tuple[int, ...], array: Array | None) -> _Passed:
        parameter, dtype = self._compiled.parameters[position], dtype_of(type_)
        layout = self._layout(position, type_, sizes)
        low, high = layout.ends
        low = min(low, 0)
        in_place = array is not None and self._can_use_in_place(array, layout)
        address = array.ctypes.data if array is not None and in_place else None
        count = (high - low) * dtype.itemsize
        record = self._borrow(position, address, count, parameter.read_only)
        passed = _Passed(record, record.data - low * dtype.itemsize, layout, type_)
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

    def _share(self, overlap: Overlap, arguments: Sequence[Array]) -> None:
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
            self._shared[position] = _Passed(record, base, layouts[position], types[position])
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
            and _is_private(array.ctypes.data, array.nbytes)
        )
        if usable:
            self._in_place.append(array)
        return usable

    # ---- Results ----

    def _result_places(self) -> tuple[list[int], int]:
        convention = self._compiled.convention
        places, end = [], 0
        for type_ in convention.compiled.results:
            places.append(-(-end // alignment_of(type_)) * alignment_of(type_))
            end = places[-1] + (8 if convention.bare_pointers and is_memref(type_) else stored_bytes(type_))
        return places, 2 * end

    def _collect(self, answer: Answer, addresses: list[int]) -> None:
        compiled, convention = self._compiled, self._compiled.convention
        buffers: dict[int, _Passed] = {}
        for (kind, position), wanted in zip(convention.results, convention.source.results, strict=True):
            type_ = convention.compiled.results[position] if kind == "result" else None
            if type_ is None:
                array = buffers.setdefault(len(answer.results), self._passed[position]).contents()
            elif not is_memref(type_):
                array = values.decode(addresses[position], type_)
            elif (returned := self._returned_memref(addresses[position], type_)) is not None:
                array = buffers.setdefault(len(answer.results), returned).contents()
            else:
                return
            answer.results.append(array.view(dtype_of(wanted)))
        for position, wanted in enumerate(convention.source.arguments):
            is_reached = compiled.parameters[position].is_used or position in self._shared
            if is_memref(wanted) and position in self._passed and is_reached:
                passed = self._passed[position]
                if passed.record.written and passed.layout.overlaps:
                    raise Unsupported(f"argument {position} is written, and its strides overlap")
                if passed.record.written or compiled.opaque:
                    answer.changed[position] = passed.contents().view(dtype_of(wanted))
        buffers = {n: each for n, each in buffers.items() if is_memref(convention.source.results[n])}
        answer.aliases = {number: self._aliases(number, buffers) for number in buffers}
        answer.finished = True

    def _aliases(self, number: int, results: dict[int, _Passed]) -> frozenset[str]:
        compiled, record = self._compiled, results[number].record
        if record is None:
            # Code without guards leaves its globals without a record. So does a library what it allocates.
            return frozenset([A_GLOBAL] * (compiled.fenced and not compiled.executable.calls_libraries))
        others = {f"result {n}": each for n, each in results.items() if n != number}
        count = len(compiled.convention.source.arguments)
        others |= {f"argument {n}": each for n, each in self._passed.items() if n < count}
        names = [name for name, each in others.items() if each.record and each.record.data == record.data]
        maker = ops.facts(compiled.sites.records[record.site].op_name)
        return frozenset(names + [A_GLOBAL] * (maker.role is ops.Role.VARIABLE))

    def _check_read_only(self, arguments: Sequence[Array]) -> None:
        """Where no guard sees a write, its effect may still show."""
        for position, passed in self._passed.items() if self._compiled.opaque else ():
            if passed.record.read_only and self._compiled.parameters[position].is_used:
                given = values.from_stored(values.to_stored(arguments[position], passed.type), passed.type)
                if passed.contents().tobytes() != given.tobytes():
                    self._note(FaultKind.READ_ONLY_WRITE, passed.record)

    def _returned_memref(self, address: int, type_: Type) -> _Passed | None:
        """None, with a fault noted, if the caller could not read it."""
        allocated, base, layout = self._read_descriptor(address, type_)
        found = runtime.library().mlirguard_find(allocated)
        record = found.contents if found else None
        low, high = (base + end * dtype_of(type_).itemsize for end in layout.ends)
        if min(layout.sizes, default=0) < 0:
            self._note(FaultKind.NEGATIVE_SIZE, None, min(layout.sizes))
            return None
        if record is not None:
            record.returned = True
            if low < high and not record.live and self._note(FaultKind.USE_AFTER_FREE, record):
                return None
            outside = low < high and (low < record.data or high > record.data + record.bytes)
            if outside and self._note(FaultKind.OUT_OF_BOUNDS, record, low - record.data, high - low):
                return None
        return _Passed(record, base, layout, type_)

    def _read_descriptor(self, address: int, type_: Type) -> tuple[int, int, Layout]:
        if isinstance(type_, ir.UnrankedMemRefType):
            rank, address = _words(address, 2)
            if self._compiled.fenced and (holder := runtime.library().mlirguard_find(address)):
                holder.contents.returned = True
            return _descriptor(_words(address, 3 + 2 * rank), rank)
        shape = shape_of_memref(type_)
        if self._compiled.convention.bare_pointers:
            words = _words(address, 1) * 2 + [0] * (1 + 2 * shape.rank)
        else:
            words = _words(address, 3 + 2 * shape.rank)
        # A compiled caller would go by what the type states.
        stated = [None, None, shape.offset, *shape.sizes, *shape.strides]
        return _descriptor(
            [word if n is None else n for word, n in zip(words, stated, strict=True)], shape.rank
        )

    def _note(self, kind: FaultKind, record: Any, *numbers: int) -> bool:
        state = self._state
        if state.ignored >> kind & 1:
            return False
        state.fault_count = min(state.fault_count + 1, len(state.faults))
        fault = runtime.Fault(kind, self._compiled.return_site)
        if record is not None:
            fault.origin, fault.bytes, fault.related = record.site, record.bytes, record.freed_at
        fault.values[: len(numbers)] = numbers
        state.faults[state.fault_count - 1] = fault
        return True

    def _conclude(self, answer: Answer) -> Answer:
        state, compiled, run = self._state, self._compiled, answer.run
        run.pool_peak_bytes, run.allocations = state.pool_peak, state.allocations
        run.stack_peak_bytes = state.stack_peak
        run.stack_place = compiled.sites.records[state.stack_site].place if state.stack_site else None
        for fault in state.faults[: state.fault_count]:
            faults.report(fault, compiled.sites, compiled.options, run)
            if fault.kind == FaultKind.RACE:
                answer.recall = fault.values[4]
        if state.printed_bytes and not run.gaps:
            log = ctypes.string_at(state.printed, state.printed_bytes)
            answer.printed, run.text = read_log(log, compiled.sites)
        return answer


def _words(address: int, count: int) -> list[int]:
    return list((ctypes.c_int64 * count).from_address(address))


def _descriptor(words: list[int], rank: int) -> tuple[int, int, Layout]:
    return words[0], words[1], Layout(tuple(words[3 : 3 + rank]), tuple(words[3 + rank :]), words[2])


def _is_private(start: int, count: int) -> bool:
    """Whether this process can write to the range without another one, or a file, seeing it."""
    end = start + count
    try:
        with open("/proc/self/maps") as maps:
            for line in maps:
                span, permissions = line.split(maxsplit=2)[:2]
                low, high = (int(part, 16) for part in span.split("-"))
                if low <= start < high and permissions == "rw-p":
                    start = high
    except OSError:
        return False
    return start >= end
