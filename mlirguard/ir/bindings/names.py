"""Makes names that are not UTF-8 readable.

MLIR's names are bytes, and the bindings raise or abort on one that is not UTF-8. Here such a name is
spelt as MLIR prints it, `caf\\E9`, and that spelling leads back to its bytes. The IR keeps the bytes.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable

from torch_mlir import ir

from mlirguard.ir.bindings.c_api import Handle, call, pointer_of
from mlirguard.support.files import ESCAPE_STRAY_BYTES

# The names met so far that are not UTF-8, by their spelling.
_bytes_of: dict[str, bytes] = {}


class _StringRef(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("size", ctypes.c_size_t))


def spell_stray_bytes() -> None:
    """Call this before any name is read."""
    replacements: list[tuple[type, str, object]] = [
        (ir.StringAttr, "value", property(lambda attribute: _spelt(attribute.value_bytes))),
        (ir.StringAttr, "get", staticmethod(_string_getter(ir.StringAttr.get))),
        (ir.FlatSymbolRefAttr, "value", property(lambda attribute: _root(pointer_of(attribute)))),
        (ir.FlatSymbolRefAttr, "get", staticmethod(_reference_getter(ir.FlatSymbolRefAttr.get))),
        (ir.SymbolRefAttr, "value", property(_path)),
        (ir.FileLineColLoc, "filename", property(_filename)),
    ]
    for class_, name, replacement in replacements:
        setattr(class_, name, replacement)


def address_in(engine: Handle, name: str, is_packed: bool = True) -> int:
    """The address of the compiled function `name`, or of its wrapper with packed arguments; else 0."""
    data = _bytes_of.get(name) or name.encode()
    reference = _StringRef(ctypes.cast(ctypes.c_char_p(data), ctypes.c_void_p), len(data))
    lookup = "mlirExecutionEngineLookupPacked" if is_packed else "mlirExecutionEngineLookup"
    return call(lookup, ctypes.c_void_p, pointer_of(engine), reference) or 0


def _spelt(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        spelling = data.decode(errors=ESCAPE_STRAY_BYTES)
        _bytes_of[spelling] = data
        return spelling


def _read(function: str, pointer: int) -> str:
    found = call(function, _StringRef, pointer)
    return _spelt(ctypes.string_at(found.data, found.size))


def _root(reference: int) -> str:
    return _read("mlirSymbolRefAttrGetRootReference", reference)


def _path(attribute: ir.SymbolRefAttr) -> list[str]:
    root = pointer_of(attribute)
    nested = [
        call("mlirSymbolRefAttrGetNestedReference", ctypes.c_void_p, root, ctypes.c_ssize_t(position))
        for position in range(call("mlirSymbolRefAttrGetNumNestedReferences", ctypes.c_ssize_t, root))
    ]
    return [_root(reference) for reference in (root, *nested)]


def _filename(location: ir.FileLineColLoc) -> str:
    identifier = call("mlirLocationFileLineColRangeGetFilename", ctypes.c_void_p, pointer_of(location))
    return _read("mlirIdentifierStr", identifier)


def _string_getter(get: Callable[..., ir.StringAttr]) -> Callable[..., ir.StringAttr]:
    return lambda value, context=None: get(_bytes_of.get(value, value), context)


def _reference_getter(get: Callable[..., ir.Attribute]) -> Callable[..., ir.Attribute]:
    def getter(value: str, context: ir.Context | None = None) -> ir.Attribute:
        if value in _bytes_of:
            return ir.Attribute.parse(f"@{ir.StringAttr.get(value, context)}", context)
        return get(value, context)

    return getter
