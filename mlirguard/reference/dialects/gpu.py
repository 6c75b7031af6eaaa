"""The host's side of the gpu dialect. Each op is done when the next one starts, so a token holds nothing."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from mlirguard import ops
from mlirguard.ir.bindings import Module, as_module
from mlirguard.model.program import Node, Program, nested
from mlirguard.ops.dialects.gpu import is_workgroup_memory
from mlirguard.reference import memory
from mlirguard.reference.checks import fail, integers, merged, require_same_shape
from mlirguard.reference.control import as_result, run_region
from mlirguard.reference.dialects.gpu_threads import MEETINGS, Launch, along_axes
from mlirguard.reference.loading import Loader
from mlirguard.reference.machine import Machine
from mlirguard.reference.memory import MemRef
from mlirguard.reference.program import Body, Instruction
from mlirguard.reference.registry import executes, terminators
from mlirguard.reference.threads import run_team
from mlirguard.reference.values.partial import Datum
from mlirguard.reference.values.types import decode_type

terminators("gpu.terminator", "gpu.return", "gpu.yield")

_IDS_AND_SIZES = 12
# Where these start among the groups of a launch's operands.
_GRID, _BLOCK, _CLUSTER, _DYNAMIC_BYTES, _ARGUMENTS = 1, 4, 7, 10, 11


@executes("gpu.alloc")
def alloc(op: Instruction, *operands: Datum) -> Datum:
    _, dynamic, symbols = op.segments(operands)
    if symbols:
        raise op.unsupported(f"the reference cannot run {op} with symbols in its layout")
    memref = memory.allocate(op, op.type, merged(op, op.type.shape, dynamic), "heap")
    return as_result([memref, None][: len(op.results)])


@executes("gpu.dealloc")
def dealloc(op: Instruction, *operands: Datum) -> None:
    memory.free(op, operands[-1].buffer)


@executes("gpu.memcpy")
def memcpy(op: Instruction, *operands: MemRef) -> None:
    target, source = operands[-2:]
    require_same_shape(op, source.shape, target.shape)
    memory.copy(op, source, target)


@executes("gpu.memset")
def memset(op: Instruction, *operands: Datum) -> None:
    operands[-2].write(op, ..., operands[-1])


@executes("gpu.wait", "gpu.host_register", "gpu.host_unregister", "gpu.set_default_device")
def nothing(op: Instruction, *operands: Datum) -> None:
    """There is one memory, and nothing to wait for."""


def _meets(op: Instruction, program: Program, nodes: Iterable[Node]) -> bool:
    """Whether the threads that run `nodes` may wait for each other."""
    pending, seen = list(nodes), set()
    for node in pending:
        if node.role is ops.Role.ALLOCATION and is_workgroup_memory(program.type_of(node.results[0])):
            raise op.unsupported(f"the reference cannot run {op}, whose threads allocate workgroup memory")
        if node.callee is not None and node.callee not in seen:
            seen.add(node.callee)
            pending += node.callee.nodes
    return any(node.name in MEETINGS for node in pending)


def _region_meets(op: Instruction) -> bool:
    return _meets(op, op.machine.program, nested(op.node.regions[0]))


@executes("gpu.launch", check=lambda op: op.cached(_region_meets))
def launch(op: Instruction, *operands: Datum) -> None:
    def ids_and_sizes() -> list[Datum]:
        thread = op.machine.thread
        own: Launch = thread.launch
        return list(map(np.int64, (*own.block, *along_axes(thread.number, own.sizes), *own.grid, *own.sizes)))

    shared = op.attribute("workgroup_attributions", 0)
    _run(op, operands, op.regions[0], _IDS_AND_SIZES, ids_and_sizes, shared, op.cached(_region_meets))


class _Kernel:
    """An outlined one. Its module is a program of its own."""

    def __init__(self, op: Instruction) -> None:
        outer, name = op.mlir.attributes["kernel"].value
        holder = op.machine.program.symbols[outer]
        if ops.role(holder) is not ops.Role.DEVICE_CODE:
            raise op.unsupported(f"the reference cannot run {op}, whose kernel is a binary")
        self._module: Module = as_module(holder)
        self._program = Program(self._module, [name])
        function = self._program.entries[0]
        counted = function.op.attributes.get("workgroup_attributions")
        self.shared = 0 if counted is None else counted.value
        self.meets = _meets(op, self._program, function.nodes)
        with self.running(op.machine):
            self.blocks = Loader(op.machine, function).entry.blocks

    @contextlib.contextmanager
    def running(self, machine: Machine) -> Iterator[None]:
        host = machine.program, machine.frame
        machine.program, machine.frame = self._program, [None] * len(self._program.handles)
        try:
            yield
        finally:
            machine.program, machine.frame = host


@executes("gpu.launch_func", check=lambda op: op.cached(_Kernel))
def launch_func(op: Instruction, *operands: Datum) -> None:
    kernel, arguments = op.cached(_Kernel), op.segments(operands)[_ARGUMENTS]
    with kernel.running(op.machine):
        _run(op, operands, kernel.blocks, len(arguments), lambda: arguments, kernel.shared, kernel.meets)


def _run(
    op: Instruction,
    operands: Sequence[Datum],
    blocks: list[Body],
    leading: int,
    arguments: Callable[[], Sequence[Datum]],
    shared: int,
    meets: bool,
) -> None:
    """The kernel takes `leading` values from `arguments`, `shared` workgroup buffers, and private ones."""
    groups, machine = op.segments(operands), op.machine
    if groups[_CLUSTER]:
        raise op.unsupported(f"the reference cannot run {op} with clusters")
    grid, sizes = (integers(op, [group[0] for group in groups[i : i + 3]], "a size") for i in (_GRID, _BLOCK))
    if min(*grid, *sizes) < 0:
        fail(op, "negative-size", f"is given the sizes {grid} and {sizes}")
    dynamic_bytes = sum(integers(op, groups[_DYNAMIC_BYTES], "a size"))
    types = [decode_type(machine.program.type_of(slot)) for slot in blocks[0].arguments[leading:]]

    def each_thread(workgroup: list[MemRef]) -> None:
        private = [memory.allocate(op, type_, type_.sizes, "stack") for type_ in types[shared:]]
        run_region(blocks, [*arguments(), *workgroup, *private])

    for number in range(math.prod(grid)):
        height = len(machine.stack)
        workgroup = [memory.allocate(op, type_, type_.sizes, "stack") for type_ in types[:shared]]
        own = Launch(op, along_axes(number, grid), grid, sizes, dynamic_bytes)
        run_team(op, math.prod(sizes), functools.partial(each_thread, workgroup), meets, own)
        memory.end_scope(machine, height)
