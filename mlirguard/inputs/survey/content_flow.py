"""Where each value's contents come from, across regions, calls and memory.

It is an estimate, which steers the choice of inputs. No verdict rests on it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from mlirguard.ir.bindings import Op, Value
from mlirguard.ir.types import element_type, is_memref
from mlirguard.model.scope import Scope, body, constant_number, is_shaped, producer, terminator

_SIZE_QUERIES = frozenset({"tensor.dim", "memref.dim", "tensor.rank", "memref.rank"})
_CONTAINER_DIALECTS = ("tensor.", "memref.", "vector.", "bufferization.", "affine.load", "affine.vector_")


def reads_contents(op: Op) -> bool:
    return op.name not in _SIZE_QUERIES


def is_container_op(op: Op) -> bool:
    """True for ops that move elements in and out of tensors, buffers and vectors."""
    return bool(op.name.startswith(_CONTAINER_DIALECTS))


class Flow:
    def __init__(self, scope: Scope) -> None:
        self._positions = {value: position for position, value in enumerate(scope.arguments)}
        # Values that are handed on unchanged: to block arguments, results and buffers.
        self._handed: dict[Value, list[Value]] = defaultdict(list)
        for op in scope.ops:
            if op.name == "func.call":
                self._link_call(op, scope.callee(op))
            elif len(op.regions):
                self._link_regions(op)
            elif op.name.startswith("cf."):
                for successor in op.successors:
                    self._link_by_type(successor.arguments, op.operands)
            elif is_container_op(op):
                self._link_memory(op)

    def arguments_behind(
        self, values: Iterable[Value], crosses: Callable[[Op], bool], seen: set[Value] | None = None
    ) -> set[int]:
        """The entry's arguments that reach `values` through ops that `crosses` admits.

        Searches that share `seen` skip what an earlier one found, and so take linear time together.
        """
        seen = set() if seen is None else seen
        found = set()
        pending = list(values)
        while pending:
            value = pending.pop()
            if value in seen:
                continue
            seen.add(value)
            if value in self._positions:
                found.add(self._positions[value])
            pending += self._handed.get(value, ())
            op = producer(value)
            if op is not None and not len(op.regions) and op.name != "func.call" and crosses(op):
                pending += _data_operands(op, value)
        return found

    def origin(self, value: Value) -> Value:
        """Follow `value` back for as long as it is one other value, handed on or cast."""
        for _ in range(16):
            op = producer(value)
            if len(handed := self._handed.get(value, [])) == 1:
                value = handed[0]
            elif op is not None and op.name in ("arith.truncf", "arith.extf", "arith.sitofp"):
                value = op.operands[0]
            else:
                break
        return value

    def constant(self, value: Value) -> int | float | None:
        return constant_number(self.origin(value))

    def _link(self, targets: Sequence[Value], sources: Sequence[Value]) -> None:
        """Loop-carried values come last among operands and block arguments, so pair from the end."""
        for target, source in zip(reversed(list(targets)), reversed(list(sources)), strict=False):
            if element_type(target.type) == element_type(source.type):
                self._handed[target].append(source)

    def _link_by_type(self, targets: Iterable[Value], sources: Sequence[Value]) -> None:
        for target in targets:
            self._handed[target] += [s for s in sources if element_type(s.type) == element_type(target.type)]

    def _link_call(self, op: Op, callee: Op | None) -> None:
        if callee is None:
            return
        self._link(body(callee).arguments, op.operands)
        for operand, parameter in zip(op.operands, body(callee).arguments, strict=True):
            if is_memref(operand.type):
                self._handed[operand].append(parameter)
        for block in callee.regions[0].blocks:
            if (last := terminator(block)).name == "func.return":
                self._link(op.results, last.operands)

    def _link_regions(self, op: Op) -> None:
        blocks = [block for region in op.regions for block in region.blocks if len(block.operations)]
        if op.name == "func.func" or not blocks:
            return
        operands = list(op.operands)
        if op.name.startswith("linalg."):
            for argument, operand in zip(blocks[0].arguments, operands, strict=False):
                self._handed[argument].append(operand)
            self._link(op.results if len(op.results) else operands, terminator(blocks[0]).operands)
        elif op.name.startswith(("scf.", "affine.")):
            self._link_control(op, blocks, operands)
        else:
            yielded = [value for block in blocks for value in terminator(block).operands]
            shaped = [operand for operand in operands if is_shaped(operand)]
            self._link_by_type([*op.results, *blocks[0].arguments], shaped)
            self._link_by_type(op.results, yielded)

    def _link_control(self, op: Op, blocks: list[Op], operands: list[Value]) -> None:
        if op.name == "scf.while":
            forwarded = list(terminator(blocks[0]).operands)[1:]
            self._link(blocks[0].arguments, operands)
            self._link(blocks[0].arguments, terminator(blocks[-1]).operands)
            self._link(blocks[-1].arguments, forwarded)
            self._link(op.results, forwarded)
            return
        for block in blocks:
            self._link(op.results, terminator(block).operands)
        if len(op.results) and op.name in ("scf.for", "affine.for", "scf.forall"):
            carried = list(blocks[0].arguments)[-len(op.results) :]
            self._link(carried, operands)
            self._link(carried, terminator(blocks[0]).operands)
            self._link(op.results, carried)

    def _link_memory(self, op: Op) -> None:
        operands = list(op.operands)
        if not len(op.results):
            self._link_by_type([operand for operand in operands[1:] if is_shaped(operand)], operands[:1])
        elif operands and is_memref(operands[0].type) and is_memref(op.results[0].type):
            # What is written through a view lands in its source.
            self._handed[operands[0]].append(op.results[0])


def _data_operands(op: Op, result: Value) -> Iterator[Value]:
    """The operands that a result's contents are made of: no indices, sizes or conditions."""
    if op.name == "arith.select":
        yield from list(op.operands)[1:]
    elif not is_container_op(op):
        yield from op.operands
    elif reads_contents(op) and op.name not in ("tensor.empty", "memref.alloc", "memref.alloca"):
        wanted = element_type(result.type)
        yield from (operand for operand in op.operands if element_type(operand.type) == wanted)
