"""The function that stock deallocation calls to decide which buffers to free."""

from __future__ import annotations

import re

from mlirguard import ops
from mlirguard.flow.buffer_ops import direct_callee, is_bare_site, viewed_by
from mlirguard.ir.bindings import Op, ir, walk
from mlirguard.ir.builder import type_
from mlirguard.ir.structure import producer
from mlirguard.ir.symbols import has_body, is_public, symbol_name
from mlirguard.ops import Role

# It gets a number where the name is taken.
_NAME = re.compile(r"dealloc_helper(_\d+)*")
_TYPE = "(memref<?xindex>, memref<?xindex>, memref<?xi1>, memref<?xi1>, memref<?xi1>) -> ()"
_ROLES = {Role.CONSTANT, Role.SCALAR, Role.SELECT, Role.SHAPE_QUERY, Role.LOAD, Role.STORE}
_CONTROL = {Role.FUNCTION, Role.LOOP, Role.CHOICE, Role.YIELD, Role.JUMP, Role.TWO_WAY_BRANCH, Role.RETURN}


def is_helper(function: Op) -> bool:
    """Calls of it get erased, so its name is not enough: it must touch nothing but its arguments."""
    return (
        _NAME.fullmatch(symbol_name(function)) is not None
        and not is_public(function)
        and has_body(function)
        and function.attributes["function_type"].value == type_(_TYPE)
        and set(map(ops.role, inside := walk(function))) <= _ROLES | _CONTROL
        and not any(map(ops.symbol_of, inside))
    )


def calls_helper(op: Op) -> bool:
    if not _NAME.fullmatch(name := direct_callee(op)):
        return False
    while ops.role(op) is not Role.MODULE:
        op = op.parent
    return is_helper(ir.SymbolTable(op)[name].operation)


def helper_scratch(call: Op) -> list[Op]:
    """The allocations behind the operands of a call of the helper; none for any other op."""
    if not calls_helper(call):
        return []
    buffers = (buffer for buffer in map(viewed_by, call.operands) if buffer is not None)
    sites = [op for op in map(producer, buffers) if op is not None and is_bare_site(op)]
    return sites if len(sites) == len(call.operands) else []
