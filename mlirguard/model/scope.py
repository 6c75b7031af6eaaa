"""The code that an entry function can reach, and small questions about its ops."""

from __future__ import annotations

from mlirguard import ops
from mlirguard.ir.affine import indexing_maps
from mlirguard.ir.bindings import Module, Op, Value, ir, walk
from mlirguard.ir.formats import format_of, is_discrete
from mlirguard.ir.structure import body, producer
from mlirguard.ir.symbols import functions
from mlirguard.ir.types import dtype_of
from mlirguard.model.calls import CallGraph
from mlirguard.ops.promises import flag_words
from mlirguard.support.errors import Unsupported


class Scope:
    """An entry and the functions that it calls. `ops` lists their ops, parents first."""

    def __init__(self, module: Module, entry: str) -> None:
        graph = CallGraph(functions(module))
        names = graph.reachable([entry])[::-1]
        self._functions = graph.functions
        self.function = graph.functions[entry]
        self.arguments: list[Value] = list(body(self.function).arguments)
        self.ops = [op for name in names for op in walk(graph.functions[name])]
        self.callers: dict[Op, list[Op]] = {graph.functions[name]: [] for name in names}
        for op, callee in (mention for name in names for mention in graph.mentions(name)):
            self.callers[graph.functions[callee]].append(op)

    def callee(self, op: Op) -> Op | None:
        """The function that `op` names, if it has a body."""
        return self._functions.get(ops.symbol_of(op) or "")


def is_direct_call(op: Op) -> bool:
    return ops.role(op) is ops.Role.CALL and ops.symbol_of(op) is not None


def is_shaped(value: Value) -> bool:
    return isinstance(value.type, ir.ShapedType)


def float_bits(value: Value) -> int | None:
    """The significant bits of a value's elements, if they are floats that we know."""
    try:
        dtype = dtype_of(value.type)
    except Unsupported:
        return None
    return None if is_discrete(dtype) else format_of(dtype).bits


def constant_number(value: Value) -> int | float | None:
    """The number that a scalar or splat constant holds."""
    op = producer(value)
    if op is None or ops.role(op) is not ops.Role.CONSTANT:
        return None
    attribute = op.attributes["value"]
    if isinstance(attribute, ir.DenseElementsAttr) and attribute.is_splat:
        attribute = attribute.get_splat_value()
    if isinstance(attribute, ir.BoolAttr | ir.IntegerAttr):
        return int(attribute.value)
    return float(attribute.value) if isinstance(attribute, ir.FloatAttr) else None


def fast_math_flags(scope: Scope) -> set[str]:
    """Those that any op has."""
    attributes = {op.attributes["fastmath"] for op in scope.ops if "fastmath" in op.attributes}
    return {flag for attribute in attributes for flag in flag_words(attribute)} - {"none"}


def output_loops(structured: Op) -> set[int]:
    """The loops that move through an output. The others reduce."""
    maps, outputs = indexing_maps(structured), ops.facts(structured.name).writes(structured)
    return {loop for position in outputs for loops in maps[position].mentioned for loop in loops}
