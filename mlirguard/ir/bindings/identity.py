"""Makes ops usable as keys while they are being rewritten.

The bindings compare ops by identity but hash them by content, so a dict loses an op whose operands or
attributes change, and ops that look alike all collide.
"""

from __future__ import annotations

from torch_mlir import ir

from mlirguard.ir.bindings.c_api import capsule_pointer

_CAPSULE_NAME = b"torch_mlir.ir.Operation._CAPIPtr"


def _address_hash(op: ir._OperationBase) -> int:
    return int(capsule_pointer(op._CAPIPtr, _CAPSULE_NAME)) >> 4


def hash_ops_by_identity() -> None:
    """Call this before any op is used as a key."""
    ir._OperationBase.__hash__ = _address_hash  # type: ignore[method-assign, assignment]
