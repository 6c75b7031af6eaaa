"""Reads and writes arguments and results as .npz and .npy files. Pickles are never loaded."""

from __future__ import annotations

import contextlib
import io
import math
import os
import tokenize
import zipfile
import zlib
from collections.abc import Sequence
from typing import IO, Any

import ml_dtypes
import numpy as np
from numpy.lib import format as npy

from mlirguard.inputs.size_limits import DEFAULT_MAX_BYTES, refuse_beyond
from mlirguard.ir.bindings import Type, Value, ir
from mlirguard.ir.formats import bits_of, fits, integer_range, is_discrete, show_shape, widen
from mlirguard.ir.locations import name_of
from mlirguard.ir.types import Array, DType, dtype_of, element_type
from mlirguard.support.errors import InputError
from mlirguard.support.wording import counted

_PYTHON_DATA = (bool, int, float, complex, list, tuple)
# The types in which NumPy saves them. Whoever wrote such a file may never have chosen a type.
_PYTHON_DTYPES = ("bool", "int64", "float64", "complex128")
_CHUNK_BYTES = 1 << 20
# What zipfile and NumPy raise on damaged, encrypted or exotic files.
_DAMAGE = (
    ValueError,
    EOFError,
    SyntaxError,
    TypeError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
)


def load_arrays(
    path: str | os.PathLike[str],
    types: Sequence[Type],
    what: str,
    max_bytes: int = DEFAULT_MAX_BYTES,
    values: Sequence[Value] = (),
) -> list[Array]:
    """An array for each of `types`. `what` names them in messages: "argument" or "result".

    An array may be named after the one of `values` that it is for.
    """
    names = [(name_of(value) or f"arg{n}").removeprefix("%") for n, value in enumerate(values)]
    try:
        with contextlib.ExitStack() as stack:
            members = _members(stack.enter_context(open(path, "rb")), stack)
            if len(members) != len(types):
                raise InputError(f"holds {counted(len(members), 'array')}, for {counted(len(types), what)}")
            return [
                _read(members[key], type_, f"{what} {position}", max_bytes)
                for position, (key, type_) in enumerate(
                    zip(_in_order(list(members), names), types, strict=True)
                )
            ]
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}") from None
    except _DAMAGE as error:
        raise InputError(f"{path}: damaged or cut short: {error}") from None


def conform_arrays(arrays: Sequence[Any], types: Sequence[Type], what: str) -> list[Array]:
    """As `load_arrays`, for arrays in memory, which keep their strides. A scalar may be a Python number."""
    if len(arrays) != len(types):
        raise InputError(f"{counted(len(arrays), 'array')} given, for {counted(len(types), what)}")
    conformed = []
    for position, (given, type_) in enumerate(zip(arrays, types, strict=True)):
        name = f"{what} {position}"
        array = (
            _from_python(given, dtype_of(type_), name) if type(given) in _PYTHON_DATA else np.asarray(given)
        )
        _require_header(array.shape, array.dtype, type_, name)
        conformed.append(_viewed(array, type_, name))
    return conformed


def encode_arrays(arrays: Sequence[Array]) -> bytes:
    """An .npz of `arr_0`, `arr_1`, ... A type that NumPy lacks, such as bf16, is stored as void."""
    buffer = io.BytesIO()
    stored = (a.view(f"V{a.itemsize}") if _is_foreign(a.dtype) else a for a in map(np.asarray, arrays))
    np.savez(buffer, *stored)
    return buffer.getvalue()


def _members(file: IO[bytes], stack: contextlib.ExitStack) -> dict[str, IO[bytes]]:
    start = file.read(len(npy.MAGIC_PREFIX))
    file.seek(0)
    if start == npy.MAGIC_PREFIX:
        return {"arr_0": file}
    if not start.startswith(b"PK"):
        raise InputError("is not an .npz or .npy file" if start else "is empty")
    archive = stack.enter_context(zipfile.ZipFile(file))
    names = archive.namelist()
    if stranger := next((name for name in names if not name.endswith(".npy")), None):
        raise InputError(f"is not an .npz file: it holds {stranger}")
    return {name.removesuffix(".npy"): stack.enter_context(archive.open(name)) for name in names}


def _in_order(keys: list[str], names: list[str]) -> list[str]:
    """By number or by name. Arrays with names of their own count in the order in which they were saved."""
    positions = {sigil + name: n for n, name in enumerate(names) for sigil in ("", "%")}
    positions |= {f"arr_{n}": n for n in range(len(keys))}
    placed = {positions[key]: key for key in keys if key in positions}
    if len(placed) == len(keys):
        return [placed[position] for position in sorted(placed)]
    missing = next(position for position in range(len(keys)) if position not in placed)
    if any(key.startswith("arr_") for key in keys):
        raise InputError(f"has no array arr_{missing}")
    for position, key in enumerate(keys):
        if positions.get(key, position) != position:
            raise InputError(
                f"has no array {names[missing]}, and {key} is saved out of its argument's place; "
                f"name the arrays {', '.join(names)}"
            )
    return keys


def _read(member: IO[bytes], type_: Type, name: str, max_bytes: int) -> Array:
    """The header is judged first, so that no wrong or huge array is ever read."""
    shape, is_column_major, stored = _read_header(member)
    wanted = dtype_of(type_)
    converts = stored.name in _PYTHON_DTYPES and not _can_view(stored, wanted)
    converts &= stored.kind != "c" or wanted.kind == "c"
    _require_header(shape, wanted if converts else stored, type_, name)
    refuse_beyond(max_bytes, math.prod(shape) * max(stored.itemsize, wanted.itemsize), name)
    data = np.empty(math.prod(shape) * stored.itemsize, np.uint8)
    for start in range(0, len(data), _CHUNK_BYTES):
        chunk = data[start : start + _CHUNK_BYTES]
        if len(found := member.read(len(chunk))) < len(chunk):
            raise EOFError(f"{name} ends after {start + len(found):,} of its {len(data):,} bytes")
        chunk.data[:] = found
    array = data.view(stored).reshape(shape, order="F" if is_column_major else "C")
    return _viewed(_converted(array, type_, name) if converts else array, type_, name)


def _read_header(member: IO[bytes]) -> tuple[tuple[int, ...], bool, DType]:
    """NumPy saves f8E5M2 as `<f1`, and then cannot read that."""
    is_short = npy.read_magic(member) == (1, 0)
    length = member.read(2 if is_short else 4)
    header = member.read(min(int.from_bytes(length, "little"), _CHUNK_BYTES))
    readable = header.replace(b"'descr': '<f1'", b"'descr': '|V1'")
    read = npy.read_array_header_1_0 if is_short else npy.read_array_header_2_0
    shape, is_column_major, stored = read(io.BytesIO(length + readable))
    if min(shape, default=0) < 0:
        raise ValueError(f"a negative size in the shape {shape}")
    return shape, is_column_major, stored if readable == header else np.dtype(ml_dtypes.float8_e5m2)


def _converted(saved: Array, type_: Type, name: str) -> Array:
    with np.errstate(all="ignore"):
        array = saved.astype(dtype_of(type_))
    if (changed := _changed(saved, array)).any():
        raise InputError(
            f"{name} has the type {saved.dtype.name} and holds {saved.flat[np.argmax(changed)]}, "
            f"which {element_type(type_)} cannot hold exactly; save it as {array.dtype.name}"
        )
    return array


def _changed(before: Array, after: Array) -> Array:
    """Where a conversion changed the number. An integer may be read with or without a sign."""
    if is_discrete(after.dtype):
        return np.asarray((after != before) & (bits_of(after) != before))
    wide = widen(after)
    changed = (wide != before) & ~(np.isnan(wide) & np.isnan(before))
    if is_discrete(before.dtype):
        # That comparison was made in f64, which cannot tell large integers apart.
        with np.errstate(all="ignore"):
            changed |= wide.real.astype(before.dtype) != before
    return np.asarray(changed)


def _from_python(given: Any, dtype: DType, name: str) -> Array:
    try:
        exact = np.asarray(given)
    except ValueError:
        raise InputError(f"{name} has rows of unequal length") from None
    if exact.dtype.kind not in ("biuf" if dtype.kind != "c" else "biufc"):
        raise InputError(f"{name} holds something other than {'real ' * (exact.dtype.kind == 'c')}numbers")
    with np.errstate(all="ignore"):
        array = exact.astype(dtype)
    if is_discrete(dtype) and _changed(exact, array).any():
        raise InputError(f"{name} holds a number that {dtype.name} cannot")
    return array


def _require_header(shape: tuple[int, ...], stored: DType, type_: Type, name: str) -> None:
    if stored.hasobject:
        raise InputError(f"{name} holds pickled objects, which are never loaded")
    wanted = dtype_of(type_)
    if not _can_view(stored, wanted):
        hint = f"{wanted.name}, saved as {wanted.itemsize}-byte void" if _is_foreign(wanted) else wanted.name
        raise InputError(f"{name} has the type {stored.name}, but {type_} needs {hint}")
    if not fits(shape, type_):
        raise InputError(f"{name} has the shape {show_shape(shape)}, which does not fit {type_}")


def _viewed(array: Array, type_: Type, name: str) -> Array:
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    array = array.view(dtype_of(type_))
    _require_width(array, element_type(type_), name)
    return array


def _can_view(stored: DType, wanted: DType) -> bool:
    if stored.itemsize != wanted.itemsize or stored.names is not None:
        return False
    if _is_foreign(stored):
        return stored == wanted
    if _is_foreign(wanted):
        return stored.kind == "V"
    # MLIR's integers have no sign.
    return stored.kind == wanted.kind or {stored.kind, wanted.kind} == {"i", "u"}


def _require_width(array: Array, element: Type, name: str) -> None:
    if isinstance(element, ir.IntegerType) and element.width not in (1, 8 * array.itemsize) and array.size:
        low, high = integer_range(element)
        if array.min() < low or array.max() > high:
            raise InputError(f"{name} holds values outside {low} to {high}, the range of {element}")


def _is_foreign(dtype: DType) -> bool:
    return dtype.type.__module__ != "numpy"
