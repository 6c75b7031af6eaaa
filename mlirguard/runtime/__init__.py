"""Loads the C runtime. The enums and structs here mirror runtime.h and threads.h."""

from __future__ import annotations

import ctypes
import functools
from ctypes import POINTER, c_bool, c_int64, c_void_p
from enum import IntEnum
from pathlib import Path

from mlirguard.results import GapKind
from mlirguard.support.errors import Unsupported

UNRANKED = -1
MAX_RANK = 16
MAX_LOOPS = 32
SCRATCH_BYTES = 1 << 20
SHOWN_BYTES = 128
_MAX_FAULTS = 32
_MAX_LEVELS = 8
_LIBRARY = "libmlirguard_runtime.so"


class FaultKind(IntEnum):
    OUT_OF_BOUNDS = 0
    BAD_INDEX = 1
    DAMAGED_CANARY = 2
    USE_AFTER_FREE = 3
    DOUBLE_FREE = 4
    INVALID_FREE = 5
    OUT_OF_ORDER = 6
    LEAK = 7
    READ_ONLY_WRITE = 8
    WRONG_LAYOUT = 9
    TRAP = 10
    NEGATIVE_SIZE = 11
    SIGNAL = 12
    STACK_OVERFLOW = 13
    OUT_OF_MEMORY = 14
    TOO_MUCH_OUTPUT = 15
    UNKNOWN_MEMORY = 16
    RACE = 17
    FREE_BESIDE_USE = 18
    MISSED_BARRIER = 19
    DIVERGENCE = 20
    DEADLOCK = 21
    DROPPED_FUTURE = 22
    TOO_MANY_THREADS = 23
    TOO_MANY_MOMENTS = 24


# Added to a buffer's kind, times the number of its allocator.
POOL_UNIT = 16


class BufferKind(IntEnum):
    POOLED = 0
    HEAP = 1
    STACK = 2


class Slot(IntEnum):
    DATA = 0
    MASK = 1
    INDEX = 2


class Access(IntEnum):
    READ = 1
    WRITE = 2


class Claim(IntEnum):
    ANY = 0
    EXACTLY = 1
    DENSE = 2


class Lanes(IntEnum):
    IN_PLACE = 0
    INDEXED = 1
    COMPRESSED = 2


class Task(IntEnum):
    CHECK_ONLY = 0
    COPY = 1
    FILL = 2
    CONTRACT = 3


class Number(IntEnum):
    F32 = 0
    F64 = 1
    BF16 = 2
    F16 = 3


class Specials(IntEnum):
    IEEE = 0
    NAN_ONLY = 1
    NAN_FOR_NEGATIVE_ZERO = 2
    POWERS_OF_TWO = 3


class Watch(IntEnum):
    UNWATCHED = 0
    PLAIN = 1
    ATOMIC = 2


class Meeting(IntEnum):
    BARRIER = 0
    EXCHANGE = 1
    LOOSE_EXCHANGE = 2


def _words(names: str) -> list[tuple[str, type[c_int64]]]:
    return [(name, c_int64) for name in names.split()]


class Fault(ctypes.Structure):
    _fields_ = (*_words("kind site origin bytes related"), ("values", c_int64 * (2 + 2 * MAX_RANK)))


class RunState(ctypes.Structure):
    _fields_ = (
        ("sites", c_void_p),
        *_words("ignored refill reversed fenced foreign memory_limit output_limit stack_limit patience"),
        ("user_alloc", c_void_p),
        ("user_free", c_void_p),
        *_words("watched recalled"),
        *_words("site pool_peak allocations stack_peak stack_site printed printed_bytes"),
        *_words("clock_reads milliseconds_spent fault_count"),
        ("faults", Fault * _MAX_FAULTS),
    )


class Buffer(ctypes.Structure):
    """The leading fields of a buffer's record."""

    _fields_ = (
        *_words("data bytes site freed_at"),
        *((name, c_bool) for name in ("live", "read_only", "written", "returned")),
    )


class _Place(ctypes.Structure):
    _fields_ = (*_words("site rank"), ("indices", c_int64 * MAX_LOOPS))


class Whereabouts(ctypes.Structure):
    _fields_ = (*_words("count"), ("places", _Place * _MAX_LEVELS))


SEE_BUFFER = ctypes.CFUNCTYPE(None, c_int64, POINTER(Buffer), c_bool)


class Tracer(ctypes.Structure):
    _fields_ = (("see", SEE_BUFFER), ("visits", c_void_p))


@functools.cache
def library() -> ctypes.CDLL:
    # An editable install keeps what was built in a second folder of this package.
    paths = [Path(folder, _LIBRARY) for folder in __path__]
    path = next((path for path in paths if path.exists()), paths[0])
    try:
        loaded = ctypes.CDLL(str(path))
    except OSError as error:
        message = f"mlirguard's runtime is missing; install it again with pip ({error})"
        raise Unsupported(message, GapKind.SET_UP) from None
    loaded.mlirguard_run.argtypes = [c_void_p, c_void_p]
    loaded.mlirguard_run.restype = c_bool
    loaded.mlirguard_borrow.argtypes = [c_int64, c_void_p, c_int64, c_bool]
    loaded.mlirguard_find.argtypes = [c_void_p]
    loaded.mlirguard_borrow.restype = loaded.mlirguard_find.restype = POINTER(Buffer)
    return loaded


def state() -> RunState:
    return RunState.in_dll(library(), "mlirguard_state")


def whereabouts() -> ctypes.Array[Whereabouts]:
    return (Whereabouts * 2).in_dll(library(), "mlirguard_whereabouts")


def address_of(name: str, within: ctypes.CDLL | None = None) -> int | None:
    """Where a symbol of the runtime, or of the library `within`, lies."""
    try:
        return ctypes.cast((within or library())[name], c_void_p).value
    except AttributeError:
        return None
