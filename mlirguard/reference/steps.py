"""Turns ops into closures over a frame, which is what makes scalar loops bearable."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from mlirguard.ir.types import DType
from mlirguard.model.program import Node
from mlirguard.reference.listening import Executed
from mlirguard.reference.machine import Machine
from mlirguard.reference.values.partial import Datum, canvas_from

Frame: TypeAlias = list[Datum]
Step: TypeAlias = Callable[[Frame], None]
# From the operands to the result: a value, a sequence of several, or None.
Function: TypeAlias = Callable[..., Any]


def picker(slots: Sequence[int]) -> Callable[[Frame], Sequence[Datum]]:
    if len(slots) > 1:
        return operator.itemgetter(*slots)
    return operator.itemgetter(slice(slots[0], slots[0] + 1) if slots else slice(0))


def plain(node: Node, function: Function) -> Step:
    pick = picker(node.operands)
    if not node.results:
        return lambda frame: function(*pick(frame))
    result = node.results[0]
    first, second = [*node.operands, 0, 0][:2]

    def unary(frame: Frame) -> None:
        frame[result] = function(frame[first])

    def binary(frame: Frame) -> None:
        frame[result] = function(frame[first], frame[second])

    def single(frame: Frame) -> None:
        frame[result] = function(*pick(frame))

    def several(frame: Frame) -> None:
        for slot, value in zip(node.results, function(*pick(frame)), strict=True):
            frame[slot] = value

    if len(node.results) > 1:
        return several
    return {1: unary, 2: binary}.get(len(node.operands), single)


def updating(node: Node, function: Function, position: int, dtype: DType, dying: list[int]) -> Step:
    pick, slot = picker(node.operands), node.operands[position]
    is_last_use = slot in dying

    def step(frame: Frame) -> None:
        operands = [*pick(frame)]
        holder = [operands.pop(position)]
        if is_last_use:
            frame[slot] = None
        canvas = canvas_from(holder, dtype)
        operands.insert(position, canvas)
        function(*operands)
        frame[node.results[0]] = canvas.value()

    return step


def heard(node: Node, step: Step, machine: Machine) -> Step:
    pick_operands, pick_results = picker(node.operands), picker(node.results)

    def telling(frame: Frame) -> None:
        # Holding the operands also keeps the step from updating one in place.
        operands = pick_operands(frame)
        step(frame)
        if machine.on_op and not machine.in_lanes:
            machine.on_op(Executed(node, operands, pick_results(frame), machine.iterations))

    return telling


def releasing(slots: list[int]) -> Step:
    def step(frame: Frame) -> None:
        for slot in slots:
            frame[slot] = None

    return step
