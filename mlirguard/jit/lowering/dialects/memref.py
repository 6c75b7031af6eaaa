"""Hints and promises to the optimiser are dropped: a false one could hide the fault that we look for."""

from __future__ import annotations

from mlirguard.ir.bindings import Op, Value


def _dropped(op: Op) -> list[Value]:
    return list(op.operands)[: len(op.results)]


EXPANSIONS = {
    "memref.prefetch": _dropped,
    "memref.assume_alignment": _dropped,
    "memref.distinct_objects": _dropped,
    "memref.memory_space_cast": _dropped,
}
