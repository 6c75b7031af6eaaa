"""Follows each argument's axes through the function: into which sums they go, and which survive."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import field
from typing import NamedTuple

from mlirguard import ops
from mlirguard.inputs.dialects import meaning
from mlirguard.inputs.survey.content_flow import reads_contents
from mlirguard.ir.affine import indexing_maps
from mlirguard.ir.bindings import Op, Value, children
from mlirguard.ir.formats import NARROW_BITS
from mlirguard.ir.structure import body, terminator
from mlirguard.ir.types import is_memref
from mlirguard.model.scope import Scope, float_bits, is_direct_call, is_shaped, output_loops
from mlirguard.ops import Role
from mlirguard.support.records import dataclass

ShapeOf = Callable[[Value], tuple[int, ...]]


class Sum(NamedTuple):
    """The first float sum that an argument's elements go into."""

    terms: int
    # Significant bits of the type in which it is rounded.
    bits: int
    # How many tensors are multiplied to make a term.
    factors: int = 1
    # False where the terms cannot cancel, as in a sum of squares.
    cancels: bool = True
    # The argument's axes that the sum runs along.
    axes: frozenset[int] = frozenset()
    # The factor that is to be scaled down, so that the sum stays near 1.
    is_weight: bool = False
    # Its elements are multiplied by values that we do not choose, so that no dense values sum exactly.
    meets_inexact: bool = False

    @property
    def is_narrow(self) -> bool:
        return self.bits <= NARROW_BITS and self.terms > 2

    @property
    def strain(self) -> float:
        """How large the sum of terms of size 1 grows, as a share of what it holds exactly."""
        return float((math.sqrt(self.terms) if self.cancels else self.terms) / 2**self.bits)


@dataclass
class Fate:
    """What becomes of one argument."""

    sum: Sum | None = None
    # Axes along which an element reaches only its neighbours, so that a NaN stays where it is.
    confined: set[int] = field(default_factory=set)


@dataclass
class _Trace:
    # For each axis of a value: the (argument, axis) pairs that run along it.
    axes: list[frozenset[tuple[int, int]]]
    # Arguments that have come here through no sum; True if their signs came with them.
    fresh: dict[int, bool]
    # It holds elements of arguments, moved but not computed with.
    is_plain: bool = False


def find_fates(scope: Scope, shape_of: ShapeOf) -> list[Fate]:
    return _Tracer(scope, shape_of).fates


def loop_extents(op: Op, shape_of: ShapeOf) -> list[int]:
    maps = indexing_maps(op)
    extents = [1] * maps[0].dimensions
    for operand, map_ in zip(op.operands, maps, strict=True):
        for size, loop in zip(shape_of(operand), map_.plain, strict=False):
            if loop is not None:
                extents[loop] = size
    return extents


class _Tracer:
    def __init__(self, scope: Scope, shape_of: ShapeOf) -> None:
        self._scope, self._shape_of = scope, shape_of
        self._traces: dict[Value, _Trace] = {}
        self._unvisited = set(scope.callers) - {scope.function}
        self.fates = []
        for position, argument in enumerate(scope.arguments):
            axes = range(len(shape_of(argument)))
            self.fates.append(Fate(confined=set(axes)))
            self._traces[argument] = _Trace(
                [frozenset({(position, a)}) for a in axes], {position: True}, is_plain=True
            )
        self._follow(scope.function)

    def _follow(self, parent: Op) -> None:
        for region in parent.regions:
            for block in region.blocks:
                for op in children(block):
                    self._visit(op)

    def _visit(self, op: Op) -> None:
        traced = [self._traces[operand] for operand in op.operands if operand in self._traces]
        if (role := ops.role(op)) is Role.STRUCTURED:
            if traced:
                self._structured(op)
            return
        if (
            is_direct_call(op)
            and (callee := self._scope.callee(op)) is not None
            and callee in self._unvisited
        ):
            self._call(op, callee)
            return
        if traced and reads_contents(op) and role not in (Role.RETURN, Role.FREE):
            self._other(op, traced)
        self._follow(op)

    def _call(self, op: Op, callee: Op) -> None:
        self._unvisited.remove(callee)
        pairs = list(zip(body(callee).arguments, op.operands, strict=True))
        self._traces.update({inner: self._traces[outer] for inner, outer in pairs if outer in self._traces})
        self._follow(callee)
        if ops.role(last := terminator(body(callee))) is Role.RETURN:
            returned = zip(op.results, last.operands, strict=True)
            self._traces.update({to: self._traces[of] for to, of in returned if of in self._traces})

    def _other(self, op: Op, traced: list[_Trace]) -> None:
        rank = len(self._shape_of(op.results[0])) if len(op.results) == 1 else -1
        fresh, means = _merge_fresh(traced), meaning(op)
        is_plain = (means.moves or means.copies) and all(trace.is_plain for trace in traced)
        if means.keeps_axes and all(len(t.axes) in (0, rank) for t in traced):
            axes = [frozenset().union(*(t.axes[axis] for t in traced if t.axes)) for axis in range(rank)]
        elif (
            "reassociation" in op.attributes and ops.role(op) is Role.VIEW and op.operands[0] in self._traces
        ):
            axes = self._reshaped(op, traced[0], rank)
        elif means.mixes_along is not None:
            self._spread(traced[0].axes[op.attributes[means.mixes_along].value])
            axes, fresh = traced[0].axes, {}
        else:
            self._lose(op, traced)
            axes = [frozenset()] * max(rank, 0)
        for result in op.results:
            self._traces[result] = _Trace(
                axes if rank >= 0 else [frozenset()] * len(self._shape_of(result)), fresh, is_plain
            )

    def _reshaped(self, op: Op, source: _Trace, rank: int) -> list[frozenset[tuple[int, int]]]:
        groups = [[axis.value for axis in group] for group in op.attributes["reassociation"]]
        if rank < len(source.axes):
            return [frozenset().union(*(source.axes[axis] for axis in group)) for group in groups]
        axes: list[frozenset[tuple[int, int]]] = [frozenset()] * rank
        shape = self._shape_of(op.results[0])
        for origins, group in zip(source.axes, groups, strict=True):
            for axis in group:
                axes[axis] = origins if shape[axis] > 1 else frozenset()
        return axes

    def _lose(self, op: Op, traced: list[_Trace]) -> None:
        """Loops over single elements hide their sums: assume one along the longest axis."""
        for trace in traced:
            for origins in trace.axes:
                self._spread(origins)
        loads = ops.role(op) is Role.LOAD and not meaning(op).picks_by_contents
        if not loads and not meaning(op).takes_apart:
            return
        for position in _merge_fresh(traced):
            argument = self._scope.arguments[position]
            if self.fates[position].sum is None and (bits := float_bits(argument)) and is_shaped(argument):
                self.fates[position].sum = Sum(max(self._shape_of(argument), default=1), bits, factors=2)

    def _spread(self, origins: frozenset[tuple[int, int]]) -> None:
        for position, axis in origins:
            self.fates[position].confined.discard(axis)

    def _structured(self, op: Op) -> None:
        operands = list(op.operands)
        inputs = min(ops.facts(op.name).writes(op), default=len(operands))
        mentions, kept = [map_.mentioned for map_ in indexing_maps(op)], output_loops(op)
        along: dict[int, frozenset[tuple[int, int]]] = {}
        summed: frozenset[tuple[int, int]] = frozenset()
        for operand, axes in zip(operands, mentions, strict=True):
            for origins, loops in zip(self._trace(operand).axes, axes, strict=False):
                # A window, such as `row + offset`, spreads an element to a few neighbours only.
                for loop in kept.intersection(loops):
                    along[loop] = along.get(loop, frozenset()) | origins
                if loops and kept.isdisjoint(loops):
                    summed |= origins
        self._spread(summed)
        steps = [meaning(inner) for inner in children(body(op))]
        traces = [self._trace(operand) for operand in operands]
        keeps_signs, multiplies = all(s.keeps_signs for s in steps), any(s.multiplies for s in steps)
        keeps_signs &= not any(map(_squares, children(body(op))))
        fresh = _merge_fresh(traces[:inputs], keeps_signs, multiplies)
        is_plain = all(step.copies for step in steps) and all(trace.is_plain for trace in traces[:inputs])
        extents = loop_extents(op, self._shape_of)
        terms = math.prod(size for loop, size in enumerate(extents) if loop not in kept)
        if terms > 1 and any(step.adds for step in steps):
            self._note_sum(op, traces, inputs, terms, fresh, summed)
            fresh = {}
        for position, (operand, axes) in enumerate(zip(operands[inputs:], mentions[inputs:], strict=True)):
            origins_of = [frozenset().union(*(along.get(loop, ()) for loop in loops)) for loops in axes]
            self._traces[operand if is_memref(operand.type) else op.results[position]] = _Trace(
                origins_of, fresh, is_plain
            )

    def _note_sum(
        self,
        op: Op,
        traces: list[_Trace],
        inputs: int,
        terms: int,
        fresh: dict[int, bool],
        summed: frozenset[tuple[int, int]],
    ) -> None:
        steps = [inner for inner in children(body(op)) if meaning(inner).adds or meaning(inner).multiplies]
        bits = min(float_bits(step.results[0]) or 53 for step in steps)
        factors = min(inputs, 2) if any(meaning(step).multiplies for step in steps) else 1
        weights: dict[int, bool] = {}
        lone: dict[int, bool] = {}
        if factors == 2 and traces[0].is_plain != traces[1].is_plain:
            lone = traces[1].fresh if traces[1].is_plain else traces[0].fresh
            # Against constants, which are a model's own weights, an argument keeps its scale.
            weights = lone if all(op.operands[side] in self._traces for side in (0, 1)) else {}
        elif factors == 2 and traces[1].is_plain:
            weights = traces[1].fresh
        starts = {position: True for trace in traces[inputs:] for position in trace.fresh}
        for position, cancels in (starts | fresh).items():
            axes = frozenset(axis for argument, axis in summed if argument == position)
            found = Sum(
                terms,
                bits,
                factors,
                cancels,
                axes,
                weights.get(position, False) and cancels,
                position in lone and bool(axes),
            )
            known = self.fates[position].sum
            if known is None or found.strain > known.strain:
                self.fates[position].sum = found

    def _trace(self, value: Value) -> _Trace:
        return self._traces.get(value) or _Trace([], {})


def _squares(op: Op) -> bool:
    return meaning(op).multiplies and op.operands[0] == op.operands[1]


def _merge_fresh(traces: list[_Trace], keeps_signs: bool = True, multiplies: bool = False) -> dict[int, bool]:
    merged: dict[int, bool] = {}
    for trace in traces:
        for position, signed in trace.fresh.items():
            is_square = multiplies and position in merged
            merged[position] = merged.get(position, True) and signed and keeps_signs and not is_square
    return merged
