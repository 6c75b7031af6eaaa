"""Functions and globals of a module, by name."""

from __future__ import annotations

from typing import Any, NamedTuple

from mlirguard.ir.bindings import Module, Op, Type, children, ir

HEAP_MARK = "mlirguard.heap"


class Signature(NamedTuple):
    arguments: tuple[Type, ...]
    results: tuple[Type, ...]


def symbol_name(op: Op) -> str:
    return str(ir.StringAttr(op.attributes["sym_name"]).value)


def symbols(module: Module) -> dict[str, Op]:
    return {symbol_name(op): op for op in children(module.body) if "sym_name" in op.attributes}


def functions(module: Module) -> dict[str, Op]:
    return {name: op for name, op in symbols(module).items() if op.name == "func.func"}


def has_body(function: Op) -> bool:
    return len(function.regions[0].blocks) > 0


def is_public(symbol: Op) -> bool:
    attributes = symbol.attributes
    return "sym_visibility" not in attributes or attributes["sym_visibility"].value == "public"


def signature(function: Op) -> Signature:
    function_type = function.attributes["function_type"].value
    return Signature(tuple(function_type.inputs), tuple(function_type.results))


def argument_marks(function: Op) -> list[Any]:
    """The attributes of each argument."""
    marks = function.attributes.get("arg_attrs")
    return [{}] * len(signature(function).arguments) if marks is None else list(marks)
