"""The code that an entry function can reach, and small questions about its ops."""

from __future__ import annotations

import functools
import re
from typing import Any

from mlirguard.ir.bindings import Block, Module, Op, Value, ir, walk
from mlirguard.ir.formats import format_of, is_discrete
from mlirguard.ir.symbols import functions, has_body
from mlirguard.ir.types import dtype_of
from mlirguard.support.errors import Unsupported

_DIMENSION = re.compile(r"d(\d+)")


class Scope:
    """An entry and the functions that it calls. `ops` lists their ops, parents first."""

    def __init__(self, module: Module, entry: str) -> None:
        self._functions = functions(module)
        self.function = self._functions[entry]
        self.arguments: list[Value] = list(body(self.function).arguments)
        self.ops: list[Op] = []
        self.callers: dict[Op, list[Op]] = {self.function: []}
        pending = [self.function]
        while pending:
            for op in walk(pending.pop()):
                self.ops.append(op)
                if (callee := self.callee(op)) is not None:
                    if callee not in self.callers:
                        pending.append(callee)
                    self.callers.setdefault(callee, []).append(op)

    def callee(self, op: Op) -> Op | None:
        """The function that `op` calls or takes the address of, if it has a body."""
        key = {"func.call": "callee", "func.constant": "value"}.get(op.name)
        found = self._functions.get(op.attributes[key].value) if key else None
        return found if found is not None and has_body(found) else None


def producer(value: Value) -> Op | None:
    """The op whose result `value` is; None for a block argument."""
    owner = value.owner
    return None if isinstance(owner, ir.Block) else owner.operation


def body(op: Op) -> Block:
    return op.regions[0].blocks[0]


def terminator(block: Block) -> Op:
    operations = block.operations
    return operations[len(operations) - 1].operation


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
    if op is None or op.name not in ("arith.constant", "index.constant"):
        return None
    attribute = op.attributes["value"]
    if isinstance(attribute, ir.DenseElementsAttr) and attribute.is_splat:
        attribute = attribute.get_splat_value()
    if isinstance(attribute, ir.BoolAttr | ir.IntegerAttr):
        return int(attribute.value)
    return float(attribute.value) if isinstance(attribute, ir.FloatAttr) else None


def operand_groups(op: Op) -> list[list[Value]]:
    """The operands of an op with several variadic groups, a list for each."""
    operands = iter(op.operands)
    return [[next(operands) for _ in range(size)] for size in op.attributes["operandSegmentSizes"]]


def indexing_maps(op: Op) -> list[Any] | None:
    """An affine map for each operand of a structured linalg op; None for any other op."""
    if not op.name.startswith("linalg.") or not len(op.regions):
        return None
    maps = _linalg().get_indexing_maps(op)
    return None if maps is None else [attribute.value for attribute in maps]


def output_count(op: Op) -> int:
    """How many of a structured op's operands, the last ones, are its outputs."""
    return len(terminator(body(op)).operands)


def loops_in(expression: Any) -> list[int]:
    """The dimensions that an affine expression mentions."""
    return [int(position) for position in _DIMENSION.findall(str(expression))]


@functools.cache
def _linalg() -> Any:
    from torch_mlir._mlir_libs import _mlirDialectsLinalg

    return _mlirDialectsLinalg
