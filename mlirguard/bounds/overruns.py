"""Finds overruns and false layouts that constants show for certain. Run-time guards find the rest."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from mlirguard.bounds.accesses import Access, accesses, fold, is_access
from mlirguard.bounds.sure_path import PathEnds, SurePath
from mlirguard.bounds.views import Number, Numbers, View, declared_view, kept_axes, row_major
from mlirguard.ir.locations import locate, name_of
from mlirguard.lifetimes import effects
from mlirguard.lifetimes.findings.diagnostics import buffer_name
from mlirguard.model.program import Node, Program
from mlirguard.results import Finding, Note, Rule, Stage

_RESHAPES = ("memref.collapse_shape", "memref.expand_shape", "memref.transpose", "memref.assume_alignment")
_VIEWS = ("memref.subview", "memref.view", "memref.reinterpret_cast", "memref.cast")


def check_bounds(program: Program, ignored: frozenset[Rule]) -> list[Finding]:
    """At most one finding for each rule and buffer."""
    indexes = any(
        is_access(name) and not name.startswith(("linalg.", "memref.copy")) for name in program.op_names
    )
    if {Rule.OUT_OF_BOUNDS, Rule.LAYOUT} <= ignored or not (indexes or program.op_names.intersection(_VIEWS)):
        return []
    walk = _Bounds(program)
    entry = program.entries[0]
    views = [declared_view(program.type_of(value)) for value in entry.parameters]
    # With any other layout, an argument may be part of a larger buffer.
    arguments = [
        view.as_buffer(value) if view and view.is_identity else None
        for value, view in zip(entry.parameters, views, strict=True)
    ]
    with contextlib.suppress(PathEnds, RecursionError):
        walk.call(entry, arguments)
    return [finding for finding in walk.findings.values() if finding.rule not in ignored]


class _Bounds(SurePath):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.findings: dict[object, Finding] = {}
        self._rules |= {
            **dict.fromkeys(
                ("memref.alloc", "memref.alloca", "memref.realloc", "memref.get_global"), self._buffer
            ),
            **dict.fromkeys(_RESHAPES, self._reshape),
            **dict.fromkeys(filter(is_access, program.op_names), self._access),
            "memref.cast": self._cast,
            "memref.dim": self._dim,
            "memref.extract_strided_metadata": self._metadata,
            "memref.reinterpret_cast": self._reinterpret,
            "memref.subview": self._subview,
            "memref.view": self._byte_view,
        }

    def _access(self, node: Node) -> None:
        for access in accesses(self._program, node, self._view, self._number):
            self._check(node, access)
        self._pass_over(node)

    def _view(self, value: int) -> View | None:
        found = self._values.get(value)
        return found if isinstance(found, View) else self._declared(value)

    def _declared(self, value: int) -> View | None:
        return declared_view(self._program.type_of(value))

    def _sized(self, node: Node, dynamic: Sequence[int]) -> View | None:
        """The result as its type declares it, with operands for the sizes that it leaves open."""
        view = self._declared(node.results[0])
        if view is None or None not in view.sizes:
            return view
        rest = map(self._number, dynamic)
        sizes = tuple(next(rest, None) if size is None else size for size in view.sizes)
        return replace(view, sizes=sizes, strides=row_major(sizes) if view.is_identity else view.strides)

    def _buffer(self, node: Node) -> list[View | None]:
        view = self._sized(node, node.operands[node.name == "memref.realloc" :])
        return [view and view.as_buffer(node.results[0])]

    def _dim(self, node: Node) -> list[Number]:
        view, axis = self._view(node.operands[0]), self._number(node.operands[1])
        return [view.sizes[axis] if view and axis is not None and 0 <= axis < len(view.sizes) else None]

    def _metadata(self, node: Node) -> list[Any] | None:
        view = self._view(node.operands[0])
        if view is None:
            return None
        return [
            replace(view, sizes=(), strides=(), offset=0, is_whole=False),
            view.offset,
            *view.sizes,
            *view.strides,
        ]

    def _derived(self, node: Node, change: Callable[[View], View]) -> list[View | None]:
        view, declared = self._view(node.operands[0]), self._declared(node.results[0])
        return [change(view).completed_by(declared) if view and declared else None]

    def _reshape(self, node: Node) -> list[View | None]:
        unknown = (None,) * self._program.type_of(node.results[0]).rank
        return self._derived(node, lambda view: replace(view, sizes=unknown, strides=unknown))

    def _slice_numbers(self, node: Node) -> list[Numbers]:
        names = ("static_offsets", "static_sizes", "static_strides")
        return [
            self._mixed(node, name, group) for name, group in zip(names, node.segments()[1:], strict=True)
        ]

    def _subview(self, node: Node) -> list[View | None]:
        offsets, sizes, steps = self._slice_numbers(node)
        kept = kept_axes(node.numbers("static_sizes"), self._program.type_of(node.results[0]).shape)
        return self._derived(node, lambda view: view.sliced(offsets, sizes, steps, kept))

    def _reinterpret(self, node: Node) -> list[View | None]:
        (offset,), sizes, strides = self._slice_numbers(node)
        return self._derived(
            node, lambda view: replace(view, sizes=sizes, strides=strides, offset=offset, is_whole=False)
        )

    def _byte_view(self, node: Node) -> list[View | None]:
        source, view = self._view(node.operands[0]), self._sized(node, node.operands[2:])
        if source is None or view is None:
            return [None]
        return [
            replace(
                view, buffer=source.buffer, shift=fold("addi", source.shift, self._number(node.operands[1]))
            )
        ]

    def _cast(self, node: Node) -> list[View | None]:
        view, claimed = self._view(node.operands[0]), self._declared(node.results[0])
        if view is None or claimed is None:
            return [view if not self._program.type_of(node.results[0]).has_rank else None]
        if not view.contradicts(claimed):
            return [view.completed_by(claimed)]
        name = name_of(self._program.handles[node.operands[0]]) or "its operand"
        strides = (
            row_major(view.completed_by(claimed).sizes)
            if claimed.is_identity and len(view.sizes) == len(claimed.sizes)
            else claimed.strides
        )
        message = (
            f"memref.cast claims {_layout(replace(claimed, strides=strides))}, but {name} has {_layout(view)}"
        )
        self._report(Rule.LAYOUT, node, node, view, message)
        return [None]

    def _check(self, node: Node, access: Access) -> None:
        view = access.view
        reach = view.reach(access.starts, access.counts)
        if reach is None or view.buffer is None or (reach[0] >= 0 and reach[1] <= view.buffer.size):
            return
        size, (first, end) = view.buffer.size, reach
        verb = "writes" if access.operand in effects.written_operands(node) else "reads"
        where = f"{-first} bytes before the start" if first < 0 else f"{end - size} bytes past the end"
        message = (
            f"{node.name} {verb} {'from' if first < 0 else 'up to'} {where} of "
            f"{buffer_name(self._program, view.buffer.value)}, which has {size} bytes: "
            f"the access covers offsets {first} to {end - 1}"
        )
        self._report(Rule.OUT_OF_BOUNDS, view.buffer.value, node, view, message, access.operand)

    def _report(
        self, rule: Rule, cause: object, node: Node, view: View, message: str, operand: int | None = None
    ) -> None:
        if (rule, cause) in self.findings:
            return
        program = self._program
        notes, origin = [], None
        if view.buffer:
            origin = locate(program.handles[view.buffer.value])
            made = "passed in" if program.owners[view.buffer.value] is None else "allocated"
            notes.append(Note(f"{buffer_name(program, view.buffer.value)} is {made} here", origin))
            if operand is not None and operand != view.buffer.value:
                notes.append(
                    Note(
                        f"it is reached through this view, with {_layout(view)}",
                        locate(program.handles[operand]),
                    )
                )
        for step, index, number in self._way:
            turn = (
                "in this call"
                if index is None
                else f"when {name_of(program.handles[index]) or 'the index of this loop'} is {number}"
            )
            notes.append(Note(turn, locate(step.op)))
        self.findings[rule, cause] = Finding(
            rule, Stage.STATIC, message, locate(node.op), tuple(notes), origin
        )


def _layout(view: View) -> str:
    def shown(numbers: Sequence[Number]) -> str:
        return ", ".join("?" if number is None else str(number) for number in numbers)

    return f"sizes [{shown(view.sizes)}], strides [{shown(view.strides)}] and offset {shown([view.offset])}"
