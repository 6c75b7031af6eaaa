"""Calls into MLIR's C API, for what the bindings do not give."""

from __future__ import annotations

import ctypes
import functools
from pathlib import Path
from typing import Any, Protocol

from torch_mlir import ir

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Handle(Protocol):
    _CAPIPtr: object


def pointer_of(handle: Handle) -> int:
    capsule = handle._CAPIPtr
    return int(capsule_pointer(capsule, _capsule_name(capsule)))


def call(name: str, result: Any, pointer: int, *more: object) -> Any:
    """Call the function `name`, which returns the ctypes type `result`."""
    return _function(name, result, *map(type, more))(pointer, *more)


@functools.cache
def _function(name: str, result: Any, *more: Any) -> Any:
    return ctypes.CFUNCTYPE(result, ctypes.c_void_p, *more)((name, library()))


@functools.cache
def library() -> ctypes.CDLL:
    folder = Path(ir.__file__).parent / "_mlir_libs"
    return ctypes.CDLL(str(next(folder.glob("libTorchMLIRAggregateCAPI.*"))))
