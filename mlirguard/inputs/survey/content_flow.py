"""Where each value's contents come from, across regions, calls and memory.

It is an estimate, which steers the choice of inputs. No verdict rests on it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from mlirguard import ops
from mlirguard.inputs.dialects import meaning
from mlirguard.ir.bindings import Op, Value
from mlirguard.ir.structure import body, producer, terminator
from mlirguard.ir.types import element_type, is_memref
from mlirguard.model.scope import Scope, constant_number, is_direct_call, is_shaped
from mlirguard.ops import Role


def reads_contents(op: Op) -> bool:
    return ops.role(op) is not Role.SHAPE_QUERY


class ContentFlow:
    def __init__(self, scope: Scope) -> None:
        self._positions = {value: position for position, value in enumerate(scope.arguments)}
        # Values that are handed on unchanged: to block arguments, results and buffers.
        self._handed: dict[Value, list[Value]] = defaultdict(list)
        for op in scope.ops:
            facts = ops.facts(op.name)
            if is_direct_call(op):
                self._link_call(op, scope.callee(op))
            elif facts.is_branch:
                for successor in op.successors:
                    self._link_by_type(successor.arguments, list(op.operands))
            elif facts.enters or facts.leaves or facts.role is Role.YIELD:
                for position, target in ops.handed_on(op):
                    self._handed[target].append(op.operands[position])
            elif len(op.regions) and facts.role is not Role.FUNCTION:
                self._link_regions(op)
            elif meaning(op).moves:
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
            if op is not None and not len(op.regions) and not is_direct_call(op) and crosses(op):
                pending += _data_operands(op, value)
        return found

    def origin(self, value: Value) -> Value:
        """Follow `value` back for as long as it is one other value, handed on or cast."""
        for _ in range(16):
            op = producer(value)
            if len(handed := self._handed.get(value, [])) == 1:
                value = handed[0]
            elif op is not None and meaning(op).keeps_constant:
                value = op.operands[0]
            else:
                break
        return value

    def constant(self, value: Value) -> int | float | None:
        return constant_number(self.origin(value))

    def _link(self, targets: Iterable[Value], sources: Iterable[Value]) -> None:
        """Outputs come last among operands, so pair from the end."""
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
            if ops.role(last := terminator(block)) is Role.RETURN:
                self._link(op.results, last.operands)

    def _link_regions(self, op: Op) -> None:
        blocks = [block for region in op.regions for block in region.blocks if len(block.operations)]
        if not blocks:
            return
        operands = list(op.operands)
        if ops.role(op) is Role.STRUCTURED:
            for argument, operand in zip(blocks[0].arguments, operands, strict=False):
                self._handed[argument].append(operand)
            self._link(op.results if len(op.results) else operands, terminator(blocks[0]).operands)
        elif ops.role(op) is Role.LOOP:
            self._link(op.results, terminator(blocks[0]).operands)
        else:
            yielded = [value for block in blocks for value in terminator(block).operands]
            shaped = [operand for operand in operands if is_shaped(operand)]
            self._link_by_type([*op.results, *blocks[0].arguments], shaped)
            self._link_by_type(op.results, yielded)

    def _link_memory(self, op: Op) -> None:
        operands = list(op.operands)
        if not len(op.results):
            self._link_by_type([operand for operand in operands[1:] if is_shaped(operand)], operands[:1])
        elif operands and is_memref(operands[0].type) and is_memref(op.results[0].type):
            # What is written through a view lands in its source.
            self._handed[operands[0]].append(op.results[0])


def _data_operands(op: Op, result: Value) -> Iterator[Value]:
    """The operands that a result's contents are made of: no indices, sizes or conditions."""
    facts = ops.facts(op.name)
    if facts.role is Role.SELECT:
        yield from list(op.operands)[1:]
    elif not meaning(op).moves:
        yield from op.operands
    elif reads_contents(op) and (facts.role not in (Role.EMPTY, Role.ALLOCATION) or facts.reads(op)):
        wanted = element_type(result.type)
        yield from (operand for operand in op.operands if element_type(operand.type) == wanted)
