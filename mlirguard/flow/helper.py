"""The function that stock deallocation calls to decide which buffers to free."""

from __future__ import annotations

from mlirguard.flow.buffer_ops import direct_callee, is_bare_site, viewed_by
from mlirguard.ir.bindings import Op
from mlirguard.ir.structure import producer
from mlirguard.ir.symbols import symbol_name

_NAME = "dealloc_helper"


def is_helper(function: Op) -> bool:
    return symbol_name(function).startswith(_NAME)


def calls_helper(op: Op) -> bool:
    return direct_callee(op).startswith(_NAME)


def helper_scratch(call: Op) -> list[Op]:
    """The allocations behind the operands of a call of the helper; none for any other op."""
    if not calls_helper(call):
        return []
    buffers = (buffer for buffer in map(viewed_by, call.operands) if buffer is not None)
    sites = [op for op in map(producer, buffers) if op is not None and is_bare_site(op)]
    return sites if len(sites) == len(call.operands) else []
