"""Hints and promises to the optimiser are dropped: a false one could hide the fault that we look for."""

from __future__ import annotations

from mlirguard.ir.bindings import Op, Value


def _dropped(op: Op) -> list[Value] | None:
    operands = list(op.operands)[: len(op.results)]
    return operands if [value.type for value in operands] == [value.type for value in op.results] else None


EXPANSIONS = {
    "memref.prefetch": _dropped,
    "memref.assume_alignment": _dropped,
    "memref.distinct_objects": _dropped,
    "memref.memory_space_cast": _dropped,
}
