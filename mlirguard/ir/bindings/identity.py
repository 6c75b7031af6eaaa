"""Makes ops usable as keys while they are being rewritten.

The bindings compare ops by identity but hash them by content, so a dict loses an op whose operands or
attributes change, and ops that look alike all collide.
"""

from __future__ import annotations

import ctypes

from torch_mlir import ir

_CAPSULE_NAME = b"torch_mlir.ir.Operation._CAPIPtr"
_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _address_hash(op: ir._OperationBase) -> int:
    return int(_pointer_in(op._CAPIPtr, _CAPSULE_NAME)) >> 4


def hash_ops_by_identity() -> None:
    """Call this before any op is used as a key."""
    ir._OperationBase.__hash__ = _address_hash  # type: ignore[method-assign, assignment]
