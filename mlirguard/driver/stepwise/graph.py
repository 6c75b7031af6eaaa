"""The source as a graph of its top-level ops, and its values under any choice of pinned ones."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from mlirguard.ir.evaluation import Arithmetic, Output
from mlirguard.ir.formats import format_of
from mlirguard.ir.types import Array, DType
from mlirguard.ops import Role
from mlirguard.reference.stepping import Stepper, TopLevelOp
from mlirguard.reference.values.partial import Datum, Partial, data_of

# Values that are taken as given, and not computed. Each is loaded when it is needed.
Pins = Mapping[int, Callable[[], Array]]

_NOT_COMPUTED = (Role.CONSTANT, Role.EMPTY)
# With more tensor arguments and constants than this, most of them are weights.
_MANY_ROOTS = 8
_LARGE_BYTES = 1 << 17
_FAST = Arithmetic()


class Graph:
    """A value is named by its slot, and an op by its position in `ops`."""

    def __init__(self, stepper: Stepper) -> None:
        self.stepper, self.ops = stepper, stepper.ops
        self.makers = {slot: position for position, op in enumerate(self.ops) for slot in op.node.results}
        self.last_uses = {slot: position for position, op in enumerate(self.ops) for slot in op.inputs}
        # The tensors that the compiled code may hold in a buffer, just as the reference holds them.
        self.tensors = {
            slot
            for op in self.ops
            for slot, type_ in zip(op.node.results, op.result_types, strict=True)
            if type_.kind == "tensor"
            and op.node.role not in _NOT_COMPUTED
            and (type_.width == 1 or not type_.is_narrow_integer)
        }
        # How many ops have been run, in all courses.
        self.runs = 0

    def maker(self, slot: int) -> TopLevelOp:
        return self.ops[self.makers[slot]]

    def computes(self, slot: int) -> bool:
        return slot in self.tensors and self.maker(slot).node.role is not Role.VIEW

    def narrow_types(self) -> set[DType]:
        types = (t for op in self.ops for t in op.result_types if t.kind == "tensor" and t.is_float)
        return {type_.dtype for type_ in types if format_of(type_.dtype).is_narrow}

    def ancestry(self, slots: Iterable[int], stops: Callable[[int], bool] = lambda _: False) -> set[int]:
        """`slots` and the values behind them, back to and with those at which it `stops`."""
        found, pending = set(), list(slots)
        while pending:
            if (slot := pending.pop()) not in found:
                found.add(slot)
                if slot in self.makers and not stops(slot):
                    pending += self.maker(slot).inputs
        return found

    def sizes_of_weights(self) -> set[int]:
        """Sizes in bytes that only transposed or widened weights have. They would be most of a trace."""
        roots = {slot: {slot} for slot, value in self.stepper.arguments.items() if np.ndim(value)}
        count, weights, others = len(roots), set[int](), set[int]()
        for op in self.ops:
            behind = set[int]().union(*(roots.get(slot, ()) for slot in op.inputs))
            for slot, type_ in zip(op.node.results, op.result_types, strict=True):
                is_root = op.node.role is Role.CONSTANT and type_.kind == "tensor"
                count += is_root
                roots[slot] = {slot} if is_root else set(list(behind)[:2])
                if slot in self.tensors and None not in type_.shape:
                    size = math.prod(type_.sizes) * type_.dtype.itemsize
                    (weights if len(behind) == 1 and size > _LARGE_BYTES else others).add(size)
        return weights - others if count > _MANY_ROOTS else set()


class Course:
    """One evaluation of the source. It computes what is asked for, and keeps only what later ops take."""

    def __init__(self, graph: Graph, pins: Pins, arithmetic: Arithmetic = _FAST) -> None:
        self._graph, self._pins, self._arithmetic = graph, pins, arithmetic
        self._values: dict[int, Datum] = {}
        self.longest_sum = self.work = 0

    def __getitem__(self, slot: int) -> Datum:
        if not self._is_known(slot):
            missing = [
                each for each in self._graph.ancestry([slot], self._is_known) if not self._is_known(each)
            ]
            for position in sorted({self._graph.makers[each] for each in missing}):
                self.run(position)
        if slot in self._pins:
            return self._pins[slot]()
        return self._values[slot] if slot in self._values else self._graph.stepper.arguments[slot]

    def run(self, position: int) -> dict[int, Datum]:
        """What the op makes of its inputs, even where its results are pinned."""
        graph, op = self._graph, self._graph.ops[position]
        values, longest, work = graph.stepper.run(position, {s: self[s] for s in op.inputs}, self._arithmetic)
        graph.runs += 1
        self.work += work
        self.longest_sum = max(self.longest_sum, longest)
        for slot in op.inputs:
            if graph.last_uses[slot] == position:
                self._values.pop(slot, None)
        results = dict(zip(op.node.results, values, strict=True))
        self._values |= results
        return results

    def forget_before(self, position: int) -> None:
        """Drop what only ops before `position` take."""
        uses = self._graph.last_uses
        self._values = {slot: value for slot, value in self._values.items() if uses.get(slot, 0) >= position}

    def _is_known(self, slot: int) -> bool:
        return slot in self._values or slot in self._pins or slot not in self._graph.makers


def as_output(value: Datum) -> Output:
    mask = value.mask != 0 if type(value) is Partial else None
    return Output("result", 0, np.asarray(data_of(value)), mask if mask is not None and mask.any() else None)
