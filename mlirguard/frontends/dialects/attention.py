"""Loops for tm_tensor.attention on buffers.

The stock loops race on their sums, and subtract the maximum of all rows, so that one row spoils the others.
"""

from __future__ import annotations

import math

from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Module, Op, Type, Value, ir, walk
from mlirguard.ir.builder import Index


def write_attention_as_loops(module: Module) -> None:
    for op in [op for op in walk(module.operation) if op.name == "tm_tensor.attention"]:
        with b.at(op):
            _attend(op)
        op.erase()


def _attend(op: Op) -> None:
    query, key, value, *masks, out = op.operands
    element = query.type.element_type
    *rows, depth = b.sizes_of(query)
    *_, keys, width = b.sizes_of(value)
    zero, lowest = (b.filled(element, ir.FloatAttr.get(element, number)) for number in (0, -math.inf))
    scale = _root(depth, element)
    weights = b.alloc(b.type_(f"memref<?x{element}>"), [b.index(keys)])

    def row(at: list[Index]) -> None:
        def score(j: Value, largest: Value) -> list[Value]:
            def term(k: Value, total: Value) -> list[Value]:
                return _add_product(total, b.load(query, [*at, k]), b.load(key, [*at[:-1], j, k]))

            weight = b.binary("arith.divf", b.loop(depth, term, [zero])[0], scale)
            for mask in masks:
                bias = b.load(mask, [*at, j])
                bias = bias if bias.type == element else b.select(bias, zero, lowest)
                weight = b.binary("arith.addf", weight, bias)
            b.store(weight, weights, [j])
            return [b.binary("arith.maximumf", largest, weight)]

        def exponentiate(j: Value, total: Value) -> list[Value]:
            power = b.value("math.exp", [b.binary("arith.subf", b.load(weights, [j]), largest)], element)
            b.store(power, weights, [j])
            return [b.binary("arith.addf", total, power)]

        def normalize(j: Value) -> None:
            share = b.binary("arith.divf", b.load(weights, [j]), total)
            b.store(b.select(is_masked, zero, share), weights, [j])

        def column(n: Value) -> None:
            def term(j: Value, total: Value) -> list[Value]:
                return _add_product(total, b.load(weights, [j]), b.load(value, [*at[:-1], j, n]))

            b.store(b.loop(keys, term, [zero])[0], out, [*at, n])

        (largest,) = b.loop(keys, score, [lowest])
        (total,) = b.loop(keys, exponentiate, [zero])
        oeq = b.attribute("1 : i64")
        is_masked = b.value("arith.cmpf", [largest, lowest], b.type_("i1"), predicate=oeq)
        b.loop(keys, normalize)
        b.loop(width, column)

    b.nest(rows, row)


def _add_product(total: Value, left: Value, right: Value) -> list[Value]:
    return [b.binary("arith.addf", total, b.binary("arith.mulf", left, right))]


def _root(size: Index, element: Type) -> Value:
    whole = b.value("arith.index_cast", [b.index(size)], b.type_("i64"))
    return b.value("math.sqrt", [b.value("arith.sitofp", [whole], element)], element)
