"""A linalg op as indexing maps and a body, and the plain loops that define it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir import structure
from mlirguard.ir.affine import from_bindings
from mlirguard.ir.bindings import Op, Value, children, indexing_maps, ir
from mlirguard.ir.editing import copy_op
from mlirguard.jit.gaps import refusal
from mlirguard.runtime import MAX_LOOPS
from mlirguard.support.records import dataclass

# A constant, then a coefficient for each loop.
Row = list[int]


@dataclass
class Operand:
    value: Value
    argument: Value
    map: ir.AffineMap
    # A row for each dimension. An op with an index that is not linear in the loops is only written as loops.
    rows: list[Row]
    is_output: bool

    @property
    def is_memref(self) -> bool:
        return isinstance(self.value.type, ir.MemRefType)

    @property
    def is_accessed(self) -> bool:
        return self.is_memref and (self.is_output or b.is_used(self.argument))


@dataclass
class Structured:
    op: Op
    operands: list[Operand]
    # For each loop: the operand and the dimension that give its size.
    bounds: list[tuple[int, int]]

    @property
    def body(self) -> list[Op]:
        return list(children(structure.body(self.op)))[:-1]

    @property
    def yielded(self) -> list[Value]:
        return list(structure.terminator(structure.body(self.op)).operands)

    @property
    def static_sizes(self) -> list[int | None]:
        sizes = (self.operands[operand].value.type.shape[dimension] for operand, dimension in self.bounds)
        return [size if size >= 0 else None for size in sizes]

    @property
    def iterations(self) -> int | None:
        sizes = self.static_sizes
        return None if None in sizes else math.prod(size or 0 for size in sizes)

    def sizes(self, mapping: dict[Value, Value] | None = None) -> list[b.Index]:
        values = [(mapping or {}).get(operand.value, operand.value) for operand in self.operands]
        return [b.size_of(values[operand], dimension) for operand, dimension in self.bounds]


def read_structured(op: Op) -> Structured:
    maps = indexing_maps(op)
    if maps is None or len(op.results):
        raise refusal(op)
    loops = maps[0].n_dims
    block = structure.body(op)
    inputs = len(maps) - len(structure.terminator(block).operands)
    operands = []
    bounds: dict[int, tuple[int, int]] = {}
    for position, (operand, argument, map_) in enumerate(
        zip(op.operands, block.arguments, maps, strict=True)
    ):
        decoded = from_bindings(map_)
        rows = [[f.constant, *(f.terms.get(i, 0) for i in range(loops))] for f in decoded.linear if f]
        operands.append(Operand(operand, argument, map_, rows, position >= inputs))
        for dimension, loop in enumerate(decoded.plain):
            if loop is not None:
                bounds.setdefault(loop, (position, dimension))
    if len(bounds) < loops or loops > MAX_LOOPS:
        raise refusal(op, "has loops that cannot be compiled")
    return Structured(op, operands, [bounds[loop] for loop in range(loops)])


def _indices(operand: Operand, loops: Sequence[b.Index]) -> list[b.Index]:
    def evaluate(result: ir.AffineExpr) -> b.Index:
        if isinstance(result, ir.AffineDimExpr):
            return loops[result.position]
        map_ = ir.AffineMapAttr.get(ir.AffineMap.get(len(loops), 0, [result]))
        return b.value("affine.apply", list(map(b.index, loops)), b.type_("index"), map=map_)

    return [evaluate(result) for result in operand.map.results]


def write_loops(
    structured: Structured,
    order: Sequence[int] | None = None,
    outside: dict[Value, Value] | None = None,
    nest: Callable[[Sequence[b.Index], Callable[[list[b.Index]], None]], None] = b.nest,
) -> None:
    """Write the op as loops, outermost first as in `order`. `outside` replaces the values that it uses."""
    sizes = structured.sizes(outside)
    nesting = list(range(len(sizes)) if order is None else order)
    mapping = dict(outside or {})

    def iteration(counters: list[b.Index]) -> None:
        loops = [counters[nesting.index(loop)] for loop in range(len(sizes))]
        targets = []
        for operand in structured.operands:
            actual = mapping.get(operand.value, operand.value)
            if not operand.is_accessed:
                mapping[operand.argument] = actual
                continue
            indices = _indices(operand, loops)
            if b.is_used(operand.argument):
                mapping[operand.argument] = b.load(actual, indices)
            if operand.is_output:
                targets.append((actual, indices))
        _write_body(structured, loops, mapping)
        for result, (memref, indices) in zip(structured.yielded, targets, strict=True):
            b.store(mapping.get(result, result), memref, indices)

    nest([sizes[loop] for loop in nesting], iteration)


def _write_body(structured: Structured, loops: Sequence[b.Index], mapping: dict[Value, Value]) -> None:
    for op in structured.body:
        if ops.role(op) is ops.Role.POSITION and ops.dialect_of(op.name) == "linalg":
            mapping[op.result] = b.index(loops[op.attributes["dim"].value])
        else:
            copy_op(op, mapping)
