"""Keeps a model's weights in memory once, however often its module is copied.

A held weight is a `dense_resource` that points into an array of this process, which its forks share.
In bytecode it is only a name, so reading a module back neither copies the data nor loads it again.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from torch_mlir import ir

from mlirguard.ir.bindings.c_api import call, pointer_of

_HOLLOW = re.compile(r"dense_resource<mlirguard\.held\.(\d+)\.")
# Where constants and globals have their data.
_ATTRIBUTES = ("value", "values", "initial_value")


class _Weight(NamedTuple):
    name: str
    data: memoryview
    alignment: int


_held: list[_Weight] = []
_numbers: dict[ir.Attribute, int] = {}


def hold(name: str, data: memoryview, alignment: int) -> int:
    _held.append(_Weight(name, data, alignment))
    return len(_held) - 1


def count() -> int:
    """The number that the next weight gets."""
    return len(_held)


def hollow_name(number: int) -> str:
    """In text, `fill_in` takes a `dense_resource` of this name for that weight."""
    return f"mlirguard.held.{number}.x"


def is_hollow(text: str) -> bool:
    return bool(_HOLLOW.match(text))


@functools.cache
def attribute_of(number: int, type_: ir.Type) -> ir.Attribute:
    name, data, alignment = _held[number]
    attribute = ir.DenseResourceElementsAttr.get_from_buffer(
        data, name, type_, alignment, False, type_.context
    )
    _numbers[attribute] = number
    return attribute


def data_of(attribute: ir.Attribute) -> memoryview | None:
    return _held[_numbers[attribute]].data if attribute in _numbers else None


def fill_in(root: ir.Operation) -> None:
    for op, key, attribute in _resources(root):
        if found := _HOLLOW.match(str(attribute)):
            op.attributes[key] = attribute_of(int(found[1]), attribute.type)


@contextlib.contextmanager
def left_out(root: ir.Operation) -> Iterator[None]:
    places = [place for place in _resources(root) if place[2] in _numbers]
    for op, key, attribute in places:
        op.attributes[key] = hollow(_numbers[attribute], attribute.type)
    try:
        yield
    finally:
        for op, key, attribute in places:
            op.attributes[key] = attribute


@functools.cache
def hollow(number: int, type_: ir.Type) -> ir.Attribute:
    return ir.Attribute.parse(f"dense_resource<{hollow_name(number)}> : {type_}", type_.context)


def _resources(root: ir.Operation) -> list[tuple[ir.Operation, str, ir.Attribute]]:
    found = []

    def visit(op: ir.Operation) -> ir.WalkResult:
        for key in () if len(op.operands) else _ATTRIBUTES:
            if key in op.attributes and is_resource(attribute := op.attributes[key]):
                found.append((op, key, attribute))
        return ir.WalkResult.ADVANCE

    if _held:
        root.walk(visit, ir.WalkOrder.PRE_ORDER)
    return found


def is_resource(attribute: ir.Attribute) -> bool:
    return bool(call("mlirAttributeIsADenseResourceElements", ctypes.c_bool, pointer_of(attribute)))
