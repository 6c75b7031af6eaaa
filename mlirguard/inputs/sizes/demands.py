"""Reads off what a function demands of its dynamic sizes and integer scalars.

What is not understood is left out. The reference has the last word on every input.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from mlirguard.inputs.sizes.operators import AFFINE, ARITHMETIC, CASTS, DIVISIONS, PREDICATES, divide_up
from mlirguard.inputs.sizes.solver import Expression, System
from mlirguard.ir.bindings import Block, Op, Value, children, ir
from mlirguard.model.scope import (
    Scope,
    body,
    constant_number,
    indexing_maps,
    is_shaped,
    operand_groups,
    output_count,
    terminator,
)

Shape = list[Expression]
_DYNAMIC = -(1 << 63)
_MOST_CALLS = 200


class Conditions:
    """Runs a function on expressions in place of sizes and integers, and notes what each op needs.

    A loop's body is run once, for its last iteration.
    """

    def __init__(self, scope: Scope, system: System) -> None:
        self._scope, self._system, self._apply = scope, system, system.apply
        self.numbers: dict[Value, Expression] = {}
        self.shapes: dict[Value, Shape] = {}
        self._elements: dict[Value, list[Expression]] = {}
        self._guard: Expression = 1
        self._calls_left = _MOST_CALLS
        self._active = {scope.function}

    def gather(self) -> None:
        self._run(body(self._scope.function))

    def _run(self, block: Block, condition: Expression = 1) -> None:
        outer = self._guard
        self._guard = condition if outer == 1 else self._apply(np.multiply, outer, condition)
        for op in children(block):
            dialect, _, name = op.name.partition(".")
            if dialect in ("arith", "index", "math"):
                self._arithmetic(op, name)
            elif (maps := indexing_maps(op)) is not None:
                self._structured(op, maps)
            elif (rule := _RULES.get(op.name) or _RULES.get(f"*.{name}")) is not None:
                rule(self, op)
            elif len(op.results) and dialect in ("linalg", "tm_tensor"):
                self._forward(op.results, list(op.operands)[-len(op.results) :])
        self._guard = outer

    def _shape(self, value: Value) -> Shape:
        if value in self.shapes:
            return self.shapes[value]
        if not is_shaped(value) or not value.type.has_rank:
            return []
        return [None if size < 0 else size for size in value.type.shape]

    def _define(self, value: Value, shape: Shape) -> None:
        """`value` has this shape, which must agree with what its type says."""
        self.shapes.pop(value, None)
        if value.type.has_rank:
            static = self._shape(value)
            if len(static) != len(shape):
                return
            self._agree(static, shape)
            shape = [found if size is None else size for size, found in zip(static, shape, strict=True)]
        self.shapes[value] = shape
        for size in shape:
            self._at_most(0, size)
            self._system.wish_positive(size)

    def _forward(self, targets: Iterable[Value], sources: Iterable[Value]) -> None:
        for target, source in zip(targets, sources, strict=False):
            if is_shaped(target):
                self._define(target, self._shape(source))
            else:
                self.numbers[target] = self.numbers.get(source)

    def _agree(self, one: Shape, other: Shape) -> None:
        for left, right in zip(one, other, strict=False):
            self._system.require_equal(left, right, self._guard)

    def _at_most(self, left: Expression, right: Expression) -> None:
        self._system.require_at_most(left, right, self._guard)

    def _inside(self, index: Expression, size: Expression) -> None:
        self._at_most(0, index)
        self._at_most(self._apply(np.add, index, 1), size)

    def _all(self, values: Iterable[Value]) -> Shape:
        return [self.numbers.get(value) for value in values]

    def _mixed(self, static: Iterable[int], dynamic: Iterable[Value]) -> Shape:
        rest = iter(self._all(dynamic))
        return [next(rest, None) if size == _DYNAMIC else size for size in static]

    def _fold(self, function: Callable[..., Any], values: Sequence[Expression], empty: int = 1) -> Expression:
        return functools.reduce(functools.partial(self._apply, function), values) if values else empty

    def _affine(self, expression: Any, inputs: Shape, dimensions: int) -> Expression:
        if isinstance(expression, ir.AffineConstantExpr):
            return int(expression.value)
        if isinstance(expression, ir.AffineDimExpr | ir.AffineSymbolExpr):
            position: int = expression.position + (
                dimensions if isinstance(expression, ir.AffineSymbolExpr) else 0
            )
            return inputs[position] if position < len(inputs) else None
        function = next(function for kind, function in AFFINE if isinstance(expression, kind))
        return self._apply(
            function, *(self._affine(e, inputs, dimensions) for e in (expression.lhs, expression.rhs))
        )

    def _mapped(self, attribute: Any, operands: Iterable[Value]) -> Shape:
        inputs = self._all(operands)
        return [self._affine(result, inputs, attribute.value.n_dims) for result in attribute.value.results]

    def _arithmetic(self, op: Op, name: str) -> None:
        result, operands = op.results[0], self._all(op.operands)
        if is_shaped(result):
            shapes = [self._shape(operand) for operand in op.operands if is_shaped(operand)]
            for shape in shapes:
                self._agree(shapes[0], shape)
                self._define(result, shape)
        elif name == "constant":
            number = constant_number(result)
            self.numbers[result] = number if isinstance(number, int) else None
        elif name in CASTS:
            self.numbers[result] = operands[0]
        elif name in ("cmpi", "cmp"):
            chosen = op.attributes["predicate" if name == "cmpi" else "pred"]
            key = list(PREDICATES)[chosen.value] if name == "cmpi" else str(chosen).rstrip(">").split()[-1]
            self.numbers[result] = self._apply(PREDICATES[key.rpartition("<")[2]], *operands)
        elif name in ARITHMETIC:
            if name in DIVISIONS:
                self._system.require_true(self._apply(np.not_equal, operands[1], 0), self._guard)
            self.numbers[result] = self._apply(ARITHMETIC[name], *operands)

    def _structured(self, op: Op, maps: list[Any]) -> None:
        extents: Shape = [None] * maps[0].n_dims
        windows = []
        for operand, map_ in zip(op.operands, maps, strict=True):
            for size, expression in zip(self._shape(operand), map_.results, strict=False):
                if not isinstance(expression, ir.AffineDimExpr):
                    windows.append((expression, size))
                elif extents[expression.position] is None:
                    extents[expression.position] = size
                else:
                    self._agree([extents[expression.position]], [size])
        last = [self._apply(np.subtract, extent, 1) for extent in extents]
        for expression, size in windows:
            self._at_most(self._apply(np.add, self._affine(expression, last, len(last)), 1), size)
        self._forward(op.results, list(op.operands)[-output_count(op) :])
        for inner in children(body(op)):
            if inner.name == "linalg.index":
                self.numbers[inner.results[0]] = last[inner.attributes["dim"].value]
        self._run(body(op), self._fold(np.multiply, [self._apply(np.greater, e, 0) for e in extents]))

    def _assert(self, op: Op) -> None:
        self._system.require_true(self.numbers.get(op.operands[0]), self._guard)

    def _dim(self, op: Op) -> None:
        shape, axis = self._shape(op.operands[0]), self.numbers.get(op.operands[1])
        if isinstance(axis, int) and 0 <= axis < len(shape):
            self.numbers[op.results[0]] = shape[axis]
        elif shape:
            self._inside(axis, len(shape))

    def _allocate(self, op: Op) -> None:
        sizes = [operand for operand in op.operands if isinstance(operand.type, ir.IndexType)]
        self._define(op.results[0], self._mixed(op.results[0].type.shape, sizes))

    def _same_shape(self, op: Op) -> None:
        if is_shaped(op.results[0]):
            self._forward(op.results, op.operands)

    def _copy(self, op: Op) -> None:
        self._agree(self._shape(op.operands[0]), self._shape(op.operands[1]))
        self._forward(op.results, op.operands)

    def _access(self, op: Op) -> None:
        position = 1 if op.name.endswith(("store", "insert")) else 0
        container, *operands = list(op.operands)[position:]
        indices = (
            self._mapped(op.attributes["map"], operands) if "map" in op.attributes else self._all(operands)
        )
        for index, size in zip(indices, self._shape(container), strict=False):
            self._inside(index, size)
        if op.name == "tensor.insert":
            self._forward(op.results, [container])

    def _vector_access(self, op: Op) -> None:
        """Lanes that are neither masked nor allowed to overhang must lie inside."""
        operands = list(op.operands)
        writes = op.name.endswith(("store", "write"))
        container, vector = (operands[1], operands[0]) if writes else (operands[0], op.results[0])
        shape = self._shape(container)
        indices = self._all(operands[1 + writes :][: len(shape)])
        lanes = dict(zip(reversed(range(len(shape))), reversed(vector.type.shape), strict=False))
        if "permutation_map" in op.attributes:
            axes = zip(
                op.attributes["permutation_map"].value.results,
                op.attributes["in_bounds"],
                vector.type.shape,
                strict=True,
            )
            lanes = {
                e.position: n if inside.value else 0
                for e, inside, n in axes
                if isinstance(e, ir.AffineDimExpr)
            }
        for axis, (index, size) in enumerate(zip(indices, shape, strict=True)):
            self._at_most(0, index)
            self._at_most(self._apply(np.add, index, lanes.get(axis, 1)), size)
        if writes:
            self._forward(op.results, [container])

    def _slice(self, op: Op) -> None:
        *tensors, offsets, sizes, strides = operand_groups(op)
        whole = tensors[-1][0]
        counts = self._mixed(op.attributes["static_sizes"], sizes)
        starts = self._mixed(op.attributes["static_offsets"], offsets)
        steps = self._mixed(op.attributes["static_strides"], strides)
        for start, count, step, size in zip(starts, counts, steps, self._shape(whole), strict=False):
            span = self._apply(np.multiply, self._apply(np.subtract, count, 1), step)
            self._at_most(0, start)
            self._at_most(self._apply(np.add, self._apply(np.add, start, span), 1), size)
        part = tensors[0][0] if len(tensors) == 2 else op.results[0]
        dynamic = iter(self._all(sizes))
        shape = [next(dynamic, None) if size < 0 else size for size in part.type.shape]
        if len(tensors) == 2:
            self._agree(self._shape(part), shape)
            self._forward(op.results, [whole])
        else:
            self._define(part, shape)

    def _collapse(self, op: Op) -> None:
        self._define(op.results[0], self._grouped(op, self._shape(op.operands[0])))

    def _expand(self, op: Op) -> None:
        shape = self._mixed(op.attributes["static_output_shape"], list(op.operands)[1:])
        self._agree(self._grouped(op, shape), self._shape(op.operands[0]))
        self._define(op.results[0], shape)

    def _grouped(self, op: Op, shape: Shape) -> Shape:
        groups = op.attributes["reassociation"]
        return [self._fold(np.multiply, [shape[axis.value] for axis in group]) for group in groups]

    def _from_elements(self, op: Op) -> None:
        self._elements[op.results[0]] = self._all(op.operands)

    def _reshape(self, op: Op) -> None:
        shape = self._elements.get(op.operands[1]) or self._shape(op.results[0])
        if shape:
            self._agree(*([self._fold(np.multiply, sizes)] for sizes in (shape, self._shape(op.operands[0]))))
            self._define(op.results[0], shape)

    def _pad(self, op: Op) -> None:
        (source,), low, high = operand_groups(op)
        before, after = (
            self._mixed(op.attributes["static_low"], low),
            self._mixed(op.attributes["static_high"], high),
        )
        for amount in before + after:
            self._at_most(0, amount)
        parts = zip(self._shape(source), before, after, strict=True)
        self._define(op.results[0], [self._fold(np.add, sizes) for sizes in parts])

    def _concat(self, op: Op) -> None:
        axis, shapes = op.attributes["dim"].value, [self._shape(operand) for operand in op.operands]
        for shape in shapes[1:]:
            self._agree(shapes[0][:axis] + shapes[0][axis + 1 :], shape[:axis] + shape[axis + 1 :])
        total = self._fold(np.add, [shape[axis] for shape in shapes])
        self._define(op.results[0], [*shapes[0][:axis], total, *shapes[0][axis + 1 :]])

    def _pack(self, op: Op) -> None:
        source, destination, *rest = op.operands
        plain, packed = map(
            self._shape, (source, destination) if op.name == "linalg.pack" else (destination, source)
        )
        static = list(op.attributes["static_inner_tiles"])
        is_padded = len(rest) > static.count(_DYNAMIC)
        tiles = self._mixed(static, rest[is_padded:])
        outer = list(plain)
        for axis, tile in zip(op.attributes["inner_dims_pos"], tiles, strict=True):
            self._at_most(1, tile)
            outer[axis] = self._apply(divide_up, plain[axis], tile)
            if op.name == "linalg.pack" and not is_padded:
                self._agree([self._apply(np.mod, plain[axis], tile)], [0])
        order = list(op.attributes["outer_dims_perm"]) if "outer_dims_perm" in op.attributes else []
        self._agree(packed, ([outer[axis] for axis in order] or outer) + tiles)
        self._forward(op.results, [destination])

    def _affine_value(self, op: Op) -> None:
        results = self._mapped(op.attributes["map"], op.operands)
        self.numbers[op.results[0]] = self._fold(
            np.maximum if op.name == "affine.max" else np.minimum, results
        )

    def _for(self, op: Op) -> None:
        if op.name == "scf.for":
            low, high, step = self._all(list(op.operands)[:3])
        else:
            lower, upper, _ = operand_groups(op)
            low = self._fold(np.maximum, self._mapped(op.attributes["lowerBoundMap"], lower))
            high = self._fold(np.minimum, self._mapped(op.attributes["upperBoundMap"], upper))
            step = op.attributes["step"].value
        self._loop(op, [low], [high], [step])

    def _forall(self, op: Op) -> None:
        names = ("staticLowerBound", "staticUpperBound", "staticStep")
        groups = zip(names, operand_groups(op), strict=False)
        self._loop(op, *(self._mixed(op.attributes[name], values) for name, values in groups))

    def _parallel(self, op: Op) -> None:
        self._loop(op, *map(self._all, operand_groups(op)[:3]))

    def _loop(self, op: Op, lows: Shape, highs: Shape, steps: Shape) -> None:
        arguments, runs = list(body(op).arguments), []
        for variable, low, high, step in zip(arguments, lows, highs, steps, strict=False):
            self._at_most(1, step)
            last = self._apply(np.subtract, high, 1)
            overshoot = self._apply(np.mod, self._apply(np.subtract, last, low), step)
            self.numbers[variable] = self._apply(np.subtract, last, overshoot)
            runs.append(self._apply(np.less, low, high))
        starts = list(op.operands)[len(op.operands) - len(op.results) :]
        for carried in (arguments[len(lows) :], op.results):
            for target, start in zip(carried, starts, strict=False):
                if is_shaped(target):
                    self._forward([target], [start])
        self._run(body(op), self._fold(np.multiply, runs))

    def _if(self, op: Op) -> None:
        condition = self.numbers.get(op.operands[0])
        self._run(body(op), condition)
        for otherwise in op.regions[1].blocks:
            self._run(otherwise, self._apply(np.equal, condition, 0))
            sides = zip(
                op.results, terminator(body(op)).operands, terminator(otherwise).operands, strict=True
            )
            for result, one, other in sides:
                if is_shaped(result):
                    pairs = zip(self._shape(one), self._shape(other), strict=False)
                    self._define(result, [self._apply(np.where, condition, *pair) for pair in pairs])
                else:
                    self.numbers[result] = self._apply(np.where, condition, *self._all([one, other]))

    def _inline(self, op: Op) -> None:
        self._run(body(op))
        if len(op.results) and len(op.regions[0].blocks) == 1:
            self._forward(op.results, terminator(body(op)).operands)

    def _call(self, op: Op) -> None:
        callee = self._scope.callee(op)
        if callee is None or callee in self._active or not self._calls_left:
            return
        self._calls_left -= 1
        self._active.add(callee)
        self._forward(body(callee).arguments, op.operands)
        self._run(body(callee))
        self._active.remove(callee)
        if (last := terminator(body(callee))).name == "func.return":
            self._forward(op.results, last.operands)


def _rules(rule: Callable[[Conditions, Op], None], names: str) -> dict[str, Callable[[Conditions, Op], None]]:
    return dict.fromkeys(names.split(), rule)


# `*` stands for any dialect.
_RULES = {
    **_rules(Conditions._assert, "cf.assert"),
    **_rules(Conditions._dim, "tensor.dim memref.dim"),
    **_rules(
        Conditions._allocate,
        "tensor.empty tensor.generate tensor.splat memref.alloc memref.alloca *.alloc_tensor",
    ),
    **_rules(Conditions._same_shape, "tensor.cast memref.cast *.to_tensor *.to_buffer bufferization.clone"),
    **_rules(Conditions._copy, "memref.copy linalg.softmax *.materialize_in_destination"),
    **_rules(
        Conditions._access, "tensor.extract tensor.insert memref.load memref.store affine.load affine.store"
    ),
    **_rules(
        Conditions._vector_access, "vector.load vector.store vector.transfer_read vector.transfer_write"
    ),
    **_rules(
        Conditions._slice, "tensor.extract_slice tensor.insert_slice *.parallel_insert_slice memref.subview"
    ),
    **_rules(Conditions._collapse, "*.collapse_shape"),
    **_rules(Conditions._expand, "*.expand_shape"),
    **_rules(Conditions._from_elements, "tensor.from_elements"),
    **_rules(Conditions._reshape, "tensor.reshape"),
    **_rules(Conditions._pad, "tensor.pad"),
    **_rules(Conditions._concat, "tensor.concat"),
    **_rules(Conditions._pack, "linalg.pack linalg.unpack"),
    **_rules(Conditions._affine_value, "affine.apply affine.min affine.max"),
    **_rules(Conditions._for, "scf.for affine.for"),
    **_rules(Conditions._forall, "scf.forall"),
    **_rules(Conditions._parallel, "scf.parallel"),
    **_rules(Conditions._if, "scf.if"),
    **_rules(Conditions._inline, "scf.forall.in_parallel scf.execute_region memref.alloca_scope"),
    **_rules(Conditions._call, "func.call"),
}
