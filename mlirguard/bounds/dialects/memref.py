"""Buffers and their views."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from mlirguard import ops
from mlirguard.bounds.accesses import fold
from mlirguard.bounds.overruns import layout, report
from mlirguard.bounds.sure_path import SurePath, rule
from mlirguard.bounds.views import Number, Numbers, View, kept_axes, row_major
from mlirguard.ir.locations import name_of
from mlirguard.model.program import Node
from mlirguard.ops import Role
from mlirguard.results import Rule


def _sized(path: SurePath, node: Node, dynamic: Sequence[int]) -> View | None:
    """The result as its type declares it, with operands for the sizes that it leaves open."""
    view = path.declared(node.results[0])
    if view is None or None not in view.sizes:
        return view
    rest = map(path.number, dynamic)
    sizes = tuple(next(rest, None) if size is None else size for size in view.sizes)
    return replace(view, sizes=sizes, strides=row_major(sizes) if view.is_identity else view.strides)


@rule("memref.alloc", "memref.alloca", "memref.realloc", "memref.get_global")
def buffer(path: SurePath, node: Node) -> list[View | None]:
    view = _sized(path, node, node.operands[node.name == "memref.realloc" :])
    return [view and view.as_buffer(node.results[0])]


@rule("memref.dim")
def dim(path: SurePath, node: Node) -> list[Number]:
    view, axis = path.view(node.operands[0]), path.number(node.operands[1])
    return [view.sizes[axis] if view and axis is not None and 0 <= axis < len(view.sizes) else None]


@rule("memref.extract_strided_metadata")
def metadata(path: SurePath, node: Node) -> list[Any] | None:
    view = path.view(node.operands[0])
    if view is None:
        return None
    return [
        replace(view, sizes=(), strides=(), offset=0, is_whole=False),
        view.offset,
        *view.sizes,
        *view.strides,
    ]


def _derived(path: SurePath, node: Node, change: Callable[[View], View]) -> list[View | None]:
    view, declared = path.view(node.operands[0]), path.declared(node.results[0])
    return [change(view).completed_by(declared) if view and declared else None]


@rule(Role.VIEW)
def reshape(path: SurePath, node: Node) -> list[View | None]:
    declared = path.declared(node.results[0])
    if declared is None or node.facts.view is ops.View.PART:
        return [None] * len(node.results)
    unknown = (None,) * len(declared.sizes)
    return _derived(path, node, lambda view: replace(view, sizes=unknown, strides=unknown))


def _slice_numbers(path: SurePath, node: Node) -> list[Numbers]:
    names = ("static_offsets", "static_sizes", "static_strides")
    return [path.mixed(node, name, group) for name, group in zip(names, node.segments()[1:], strict=True)]


@rule("memref.subview")
def subview(path: SurePath, node: Node) -> list[View | None]:
    offsets, sizes, steps = _slice_numbers(path, node)
    kept = kept_axes(node.numbers("static_sizes"), path.program.type_of(node.results[0]).shape)
    return _derived(path, node, lambda view: view.sliced(offsets, sizes, steps, kept))


@rule("memref.reinterpret_cast")
def reinterpret(path: SurePath, node: Node) -> list[View | None]:
    (offset,), sizes, strides = _slice_numbers(path, node)
    return _derived(
        path, node, lambda view: replace(view, sizes=sizes, strides=strides, offset=offset, is_whole=False)
    )


@rule("memref.view")
def byte_view(path: SurePath, node: Node) -> list[View | None]:
    source, view = path.view(node.operands[0]), _sized(path, node, node.operands[2:])
    if source is None or view is None:
        return [None]
    return [
        replace(view, buffer=source.buffer, shift=fold("addi", source.shift, path.number(node.operands[1])))
    ]


@rule("memref.cast")
def cast(path: SurePath, node: Node) -> list[View | None]:
    view, claimed = path.view(node.operands[0]), path.declared(node.results[0])
    if view is None or claimed is None:
        return [view if not path.program.type_of(node.results[0]).has_rank else None]
    if not view.contradicts(claimed):
        return [view.completed_by(claimed)]
    name = name_of(path.program.handles[node.operands[0]]) or "its operand"
    strides = (
        row_major(view.completed_by(claimed).sizes)
        if claimed.is_identity and len(view.sizes) == len(claimed.sizes)
        else claimed.strides
    )
    message = f"memref.cast claims {layout(replace(claimed, strides=strides))}, but {name} has {layout(view)}"
    report(path, Rule.LAYOUT, node, node, view, message)
    return [None]
