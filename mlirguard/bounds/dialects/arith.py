"""Integers: arith, and the affine ops that compute them."""

from __future__ import annotations

from typing import Any

from mlirguard.bounds.accesses import apply_map, fold
from mlirguard.bounds.sure_path import SurePath, extreme, rule
from mlirguard.bounds.views import Number
from mlirguard.ir.affine import decode_map
from mlirguard.model.program import Kind, Node
from mlirguard.ops import Role, folding
from mlirguard.ops.folding import wrap


def _width(path: SurePath, node: Node) -> int | None:
    """Of the result, if that is an integer."""
    result = node.results[0]
    return path.program.widths[result] if path.program.kinds[result] in (Kind.FLAG, Kind.INTEGER) else None


@rule(Role.CONSTANT)
def constant(path: SurePath, node: Node) -> list[Number]:
    width = _width(path, node)
    return [width and folding.integer_of(node.attribute("value"), width)]


@rule(*folding.BINARY_OPS)
def binary(path: SurePath, node: Node) -> list[Number]:
    width = _width(path, node)
    a, b = map(path.number, node.operands)
    return [width and fold(folding.BINARY_OPS[node.name], a, b, width)]


@rule("arith.cmpi")
def compare(path: SurePath, node: Node) -> list[Number]:
    a, b = map(path.number, node.operands)
    if a is None or b is None:
        return [None]
    predicate = folding.predicate_of(node.attribute("predicate"))
    return [-folding.unwrapped(predicate)(a, b)]


@rule("arith.index_cast")
def index_cast(path: SurePath, node: Node) -> list[Number]:
    number = path.number(node.operands[0])
    return [number and wrap(number, path.program.widths[node.results[0]])]


@rule(Role.SELECT)
def select(path: SurePath, node: Node) -> list[Any]:
    flag = path.number(node.operands[0])
    return [None if flag is None else path.values.get(node.operands[1 if flag else 2])]


@rule("affine.apply", "affine.min", "affine.max")
def affine(path: SurePath, node: Node) -> list[Number]:
    numbers = apply_map(decode_map(node.attribute("map")), [path.number(value) for value in node.operands])
    return [extreme("maxsi" if node.name == "affine.max" else "minsi", numbers)]
