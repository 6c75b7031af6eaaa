"""Imports that are a large part of a small check's time."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def quickly() -> Iterator[None]:
    """An import makes objects that all stay, so collecting meanwhile only costs time."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        # A later collection would visit them all, and in a fork it would copy their pages.
        gc.freeze()
        if was_collecting:
            gc.enable()
