"""One call of a compiled entry. This runs in a child, which it may damage at will."""

from __future__ import annotations

import ctypes
import mmap
import os
import struct
from collections.abc import Sequence
from dataclasses import field
from typing import Any

import numpy as np

from mlirguard import ops, runtime
from mlirguard.ir.bindings import Type, ir
from mlirguard.ir.evaluation import A_GLOBAL, Output, Overlap
from mlirguard.ir.types import Array, dtype_of, is_memref
from mlirguard.jit.calling import faults, values
from mlirguard.jit.calling.arguments import Arguments, Placed
from mlirguard.jit.calling.compiled import Compiled
from mlirguard.jit.calling.layouts import Layout, Variation
from mlirguard.jit.calling.printing import read_log
from mlirguard.jit.memrefs import alignment_of, shape_of_memref, stored_bytes
from mlirguard.jit.records import Run
from mlirguard.runtime import FaultKind
from mlirguard.support.errors import Unsupported
from mlirguard.support.records import dataclass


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


class Invocation:
    def __init__(self, compiled: Compiled, variation: Variation | None, refill: bool, recalled: int) -> None:
        self._compiled = compiled
        self._recalled = recalled
        self._variation = variation
        self._refill = refill
        self._state = runtime.state()
        self._arguments = Arguments(compiled, variation, refill)

    def __call__(
        self,
        arguments: Sequence[Array],
        result_shapes: Sequence[Sequence[int]] | None,
        overlap: Overlap | None = None,
    ) -> Answer:
        compiled, library, hold = self._compiled, runtime.library(), self._arguments.hold
        self._configure()
        if overlap is not None:
            self._arguments.share(overlap, arguments)
        slots = [
            slot
            for position in range(len(compiled.parameters))
            for slot in self._arguments.slots(position, arguments, result_shapes)
        ]
        places, size = self._result_places()
        returned = hold(bytes(size))
        packed = hold(struct.pack(f"={len(slots) + 1}Q", *slots, returned))
        if compiled.executable.is_indirect:
            packed = hold(struct.pack("=2Q", hold(struct.pack("=Q", packed)), returned))
        answer = Answer(Run())
        if library.mlirguard_run(compiled.executable.entry, packed):
            self._collect(answer, [returned + place for place in places])
            self._check_read_only(arguments)
        if answer.finished:
            library.mlirguard_audit()
        return self._conclude(answer)

    def _configure(self) -> None:
        compiled, state, options = self._compiled, self._state, self._compiled.options
        state.sites = self._arguments.hold(np.array(compiled.sites.words, np.int64).tobytes())
        state.watched, state.recalled = self._arguments.hold(bytes(compiled.sites.watched)), self._recalled
        state.ignored = faults.ignored_kinds(options)
        state.refill = self._refill
        state.reversed = self._variation is not None and self._variation.backward
        state.fenced, state.foreign = compiled.fenced, compiled.executable.calls_libraries
        state.memory_limit = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE // 2
        state.output_limit = options.max_printed_bytes
        state.stack_limit = min(options.max_stack_bytes, state.memory_limit)
        state.patience = compiled.patience
        state.user_alloc, state.user_free = compiled.libraries.user_alloc, compiled.libraries.user_free

    def _result_places(self) -> tuple[list[int], int]:
        convention = self._compiled.convention
        places, end = [], 0
        for type_ in convention.compiled.results:
            places.append(-(-end // alignment_of(type_)) * alignment_of(type_))
            end = places[-1] + (8 if convention.bare_pointers and is_memref(type_) else stored_bytes(type_))
        return places, 2 * end

    def _collect(self, answer: Answer, addresses: list[int]) -> None:
        compiled, convention = self._compiled, self._compiled.convention
        buffers: dict[int, Placed] = {}
        for (kind, position), wanted in zip(convention.results, convention.source.results, strict=True):
            type_ = convention.compiled.results[position] if kind == "result" else None
            if type_ is None:
                array = buffers.setdefault(len(answer.results), self._arguments.passed[position]).contents()
            elif not is_memref(type_):
                array = values.decode(addresses[position], type_)
            elif (returned := self._returned_memref(addresses[position], type_)) is not None:
                array = buffers.setdefault(len(answer.results), returned).contents()
            else:
                return
            answer.results.append(array.view(dtype_of(wanted)))
        for position, wanted in enumerate(convention.source.arguments):
            is_reached = compiled.parameters[position].is_used or position in self._arguments.shared
            if is_memref(wanted) and position in self._arguments.passed and is_reached:
                passed = self._arguments.passed[position]
                if passed.record.written and passed.layout.overlaps:
                    raise Unsupported(f"argument {position} is written, and its strides overlap")
                if passed.record.written or compiled.opaque:
                    answer.changed[position] = passed.contents().view(dtype_of(wanted))
        buffers = {n: each for n, each in buffers.items() if is_memref(convention.source.results[n])}
        answer.aliases = {number: self._aliases(number, buffers) for number in buffers}
        answer.finished = True

    def _aliases(self, number: int, results: dict[int, Placed]) -> frozenset[str]:
        compiled, record = self._compiled, results[number].record
        if record is None:
            # Code without guards leaves its globals without a record. So does a library what it allocates.
            return frozenset([A_GLOBAL] * (compiled.fenced and not compiled.executable.calls_libraries))
        others = {f"result {n}": each for n, each in results.items() if n != number}
        count = len(compiled.convention.source.arguments)
        others |= {f"argument {n}": each for n, each in self._arguments.passed.items() if n < count}
        names = [name for name, each in others.items() if each.record and each.record.data == record.data]
        maker = ops.facts(compiled.sites.records[record.site].op_name)
        return frozenset(names + [A_GLOBAL] * (maker.role is ops.Role.VARIABLE))

    def _check_read_only(self, arguments: Sequence[Array]) -> None:
        """Where no guard sees a write, its effect may still show."""
        for position, passed in self._arguments.passed.items() if self._compiled.opaque else ():
            if passed.record.read_only and self._compiled.parameters[position].is_used:
                given = values.from_stored(values.to_stored(arguments[position], passed.type), passed.type)
                if passed.contents().tobytes() != given.tobytes():
                    self._note(FaultKind.READ_ONLY_WRITE, passed.record)

    def _returned_memref(self, address: int, type_: Type) -> Placed | None:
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
        return Placed(record, base, layout, type_)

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
