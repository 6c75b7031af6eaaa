"""IEEE arithmetic, whatever rounding or flushing of subnormals a caller or a library has switched on."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Iterator

_LIBM = ctypes.CDLL("libm.so.6")
_FE_DFL_ENV = ctypes.c_void_p(-1)
_MOST_FENV_BYTES = 256


def reset() -> None:
    _LIBM.fesetenv(_FE_DFL_ENV)


@contextlib.contextmanager
def standard() -> Iterator[None]:
    """For work in the caller's own process, which gets its mode back."""
    saved = ctypes.create_string_buffer(_MOST_FENV_BYTES)
    _LIBM.fegetenv(saved)
    reset()
    try:
        yield
    finally:
        _LIBM.fesetenv(saved)
