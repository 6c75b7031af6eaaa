"""A launch of constant sizes is entered for its first and its last thread."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from mlirguard.bounds.sure_path import PathEnds, SurePath, rule
from mlirguard.bounds.views import View, argument_view
from mlirguard.ir.bindings import as_module
from mlirguard.model.program import Node, Program
from mlirguard.ops import Role

# The key in `values` of the thread that is followed. No value has this number.
_THREAD = -1


class _Thread(NamedTuple):
    """Each is named for the op that gives it, and runs along x, y and z."""

    block_id: list[int]
    thread_id: list[int]
    grid_dim: list[int]
    block_dim: list[int]
    global_id: list[int]


def _threads(path: SurePath, launch: Node) -> Iterator[_Thread]:
    numbers = [path.number(group[0]) or 0 for group in launch.segments()[1:7]]
    grid, sizes = numbers[:3], numbers[3:]
    if min(numbers) > 0:
        yield _Thread([0] * 3, [0] * 3, grid, sizes, [0] * 3)
        last = [blocks * size - 1 for blocks, size in zip(grid, sizes, strict=True)]
        yield _Thread([n - 1 for n in grid], [n - 1 for n in sizes], grid, sizes, last)


@rule(*(f"gpu.{name}" for name in _Thread._fields))
def position(path: SurePath, node: Node) -> list[int] | None:
    axis = "xyz".index(str(node.attribute("dimension"))[-2])
    thread = path.values.get(_THREAD)
    return thread and [getattr(thread, node.name.removeprefix("gpu."))[axis]]


@rule("gpu.launch")
def launch(path: SurePath, node: Node) -> None:
    path.pass_over(node)
    outer = path.way
    for thread in _threads(path, node):
        numbers = list(zip(node.body.arguments, (n for axes in thread[:4] for n in axes), strict=False))
        path.values.update([*numbers, (_THREAD, thread)])
        path.way = [*outer, *((node, value, number) for value, number in numbers[:6] if number)]
        path.run(node.regions[0])
    path.way = outer


@rule(Role.LAUNCH)
def launch_func(path: SurePath, node: Node) -> None:
    outer, name = node.attribute("kernel").value
    holder = path.program.symbols[outer]
    if not len(holder.regions) or not (threads := list(_threads(path, node))):
        return
    program = Program(as_module(holder), [name])
    kernel, inner = program.entries[0], SurePath(program)
    pairs = list(zip(kernel.parameters, node.segments()[11], strict=False))
    with contextlib.suppress(PathEnds):
        for thread in threads:
            inner.values = {own: _passed(program, own, path.values.get(given)) for own, given in pairs}
            inner.values[_THREAD] = thread
            inner.run(kernel.blocks)
    path.findings.update(((outer, name, key), finding) for key, finding in inner.findings.items())


def _passed(program: Program, parameter: int, given: Any) -> Any:
    """The kernel knows a buffer by its own parameter, so only one that is passed whole keeps its size."""
    if not isinstance(given, View):
        return given
    own = argument_view(program.type_of(parameter), parameter)
    return own if own and own.buffer and given.buffer and own.buffer.size == given.buffer.size else None
