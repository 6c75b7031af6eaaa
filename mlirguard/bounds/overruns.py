"""Holds each access on the sure path to its buffer, and words what is found."""

from __future__ import annotations

from collections.abc import Sequence

from mlirguard.bounds.accesses import Access, accesses
from mlirguard.bounds.sure_path import SurePath, rule
from mlirguard.bounds.views import Number, View
from mlirguard.ir.locations import locate, name_of
from mlirguard.model.program import Node
from mlirguard.ops import Role
from mlirguard.results import Finding, Note, Rule, Stage


@rule(Role.LOAD, Role.STORE, Role.ATOMIC, Role.COPY, Role.STRUCTURED)
def access_op(path: SurePath, node: Node) -> None:
    for access in accesses(path.program, node, path.view, path.number):
        _check(path, node, access)
    path.pass_over(node)


def _check(path: SurePath, node: Node, access: Access) -> None:
    view = access.view
    reach = view.reach(access.starts, access.counts)
    if reach is None or view.buffer is None or (reach[0] >= 0 and reach[1] <= view.buffer.size):
        return
    size, (first, end) = view.buffer.size, reach
    verb = "writes" if access.operand in node.written() else "reads"
    where = f"{-first} bytes before the start" if first < 0 else f"{end - size} bytes past the end"
    message = (
        f"{node.name} {verb} {'from' if first < 0 else 'up to'} {where} of "
        f"{path.program.buffer_name(view.buffer.value)}, which has {size} bytes: "
        f"the access covers offsets {first} to {end - 1}"
    )
    report(path, Rule.OUT_OF_BOUNDS, view.buffer.value, node, view, message, access.operand)


def report(
    path: SurePath,
    rule: Rule,
    cause: object,
    node: Node,
    view: View,
    message: str,
    operand: int | None = None,
) -> None:
    if (rule, cause) in path.findings:
        return
    program = path.program
    notes, origin = [], None
    if view.buffer:
        origin = locate(program.handles[view.buffer.value])
        made = "passed in" if program.owners[view.buffer.value] is None else "allocated"
        notes.append(Note(f"{program.buffer_name(view.buffer.value)} is {made} here", origin))
        if operand is not None and operand != view.buffer.value:
            notes.append(
                Note(
                    f"it is reached through this view, with {layout(view)}",
                    locate(program.handles[operand]),
                )
            )
    for step, index, number in path.way:
        turn = (
            "in this call"
            if index is None
            else f"when {name_of(program.handles[index]) or 'the index of this loop'} is {number}"
        )
        notes.append(Note(turn, locate(step.op)))
    path.findings[rule, cause] = Finding(rule, Stage.STATIC, message, locate(node.op), tuple(notes), origin)


def layout(view: View) -> str:
    def shown(numbers: Sequence[Number]) -> str:
        return ", ".join("?" if number is None else str(number) for number in numbers)

    return f"sizes [{shown(view.sizes)}], strides [{shown(view.strides)}] and offset {shown([view.offset])}"
