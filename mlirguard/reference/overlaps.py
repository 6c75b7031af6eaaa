"""Arguments that share memory, and what a function's own ops say against that."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mlirguard import ops
from mlirguard.ir.evaluation import A_GLOBAL, Overlap, UndefinedBehaviour
from mlirguard.ir.locations import locate
from mlirguard.ir.types import Array
from mlirguard.model.program import Node
from mlirguard.ops import Role
from mlirguard.reference.listening import Access, Effect, Executed, Listener
from mlirguard.reference.memory import MemRef, layout_for
from mlirguard.reference.program import Instruction
from mlirguard.reference.values.buffers import Buffer
from mlirguard.reference.values.partial import Datum

# Mixes the indices of an iteration into one number.
_LARGE_PRIME = 2_147_483_647
_NOBODY = np.iinfo(np.int64).min


class _Shared(Buffer):
    """It holds two arguments."""


def sharing(call: Instruction, arguments: Sequence[Array], overlap: Overlap) -> dict[int, MemRef]:
    """The two arguments, by position, as views of one new buffer."""
    places = {}
    for position, start in ((overlap.first, 0), (overlap.second, overlap.shift)):
        shape = arguments[position].shape
        offset, strides = layout_for(call.operand_types[position], shape)
        span = 1 + offset + sum((n - 1) * max(s, 0) for n, s in zip(shape, strides, strict=True))
        places[position] = (start, offset, strides, start + span)
    dtype = call.machine.held(call.operand_types[overlap.first])
    data = np.zeros(max(end for *_, end in places.values()), dtype)
    buffer = _Shared(data, "argument", call.machine.new_buffer(data, "argument").address, None)
    views = {}
    for position, (start, offset, strides, _) in places.items():
        array = arguments[position]
        views[position] = MemRef(buffer, dtype, offset, array.shape, strides, start=start * dtype.itemsize)
        views[position].put(call, ..., array)
    return views


def aliases_of(number: int, results: Sequence[Datum], arguments: Sequence[Datum]) -> frozenset[str] | None:
    """What else lies in the buffer of a result."""
    if type(result := results[number]) is not MemRef:
        return None
    buffer = result.buffer
    # A clone, and the buffer of a tensor, may or may not be new memory.
    if buffer.owner == "tensor" or (buffer.origin and ops.dialect_of(buffer.origin.name) == "bufferization"):
        return None
    others = {f"result {n}": each for n, each in enumerate(results) if n != number}
    others |= {f"argument {n}": each for n, each in enumerate(arguments)}
    names = [name for name, each in others.items() if type(each) is MemRef and each.buffer is buffer]
    return frozenset(names + [A_GLOBAL] * (buffer.owner == "global"))


class _Visits:
    """Who touched each element of the buffer, in one execution of a parallel loop."""

    def __init__(self, execution: int, size: int) -> None:
        self.execution = execution
        self._first = np.full(size, _NOBODY)
        self._is_shared, self._is_written = np.zeros(size, np.bool_), np.zeros(size, np.bool_)

    def clash(self, elements: Array, iterations: Array, writes: bool) -> bool:
        is_new = self._first[elements] == _NOBODY
        self._first[elements[is_new]] = iterations[is_new]
        self._is_shared[elements[self._first[elements] != iterations]] = True
        self._is_written[elements] |= writes
        return bool((self._is_shared[elements] & self._is_written[elements]).any())


class OverlapAudit:
    """Listens to a run with shared arguments, and raises UndefinedBehaviour if the source rules them out."""

    def __init__(self) -> None:
        self.listener = Listener(self._on_op, self._on_access)
        self._visits: dict[Node, _Visits] = {}

    def _on_op(self, executed: Executed) -> None:
        node = executed.op
        shared = [v.array for v in executed.operands if type(v) is MemRef and type(v.buffer) is _Shared]
        is_copied_over = (
            node.role is Role.COPY and len(shared) == 2 and np.shares_memory(shared[0], shared[1])
        )
        if is_copied_over or (shared and "restrict" in node.op.attributes):
            raise _ruled_out(node)

    def _on_access(self, access: Access) -> None:
        if type(access.buffer) is not _Shared:
            return
        elements = access.elements.reshape(-1)
        for loop, execution, indices in access.iterations:
            if loop not in self._visits or self._visits[loop].execution != execution:
                self._visits[loop] = _Visits(execution, access.buffer.data.size)
            iterations = np.zeros(elements.size, np.int64)
            for index in indices:
                iterations = iterations * _LARGE_PRIME + np.reshape(index, -1)
            if self._visits[loop].clash(elements, iterations, access.effect is Effect.WRITE):
                raise _ruled_out(loop)


def _ruled_out(node: Node) -> UndefinedBehaviour:
    return UndefinedBehaviour("aliased", f"{node.name} needs its memrefs apart", locate(node.op))
