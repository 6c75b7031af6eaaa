"""Imports that are a large part of a small check's time."""

from __future__ import annotations

import gc
import importlib
from types import ModuleType


def import_quickly(name: str) -> ModuleType:
    """An import makes objects that all stay, so collecting meanwhile only costs time."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return importlib.import_module(name)
    finally:
        # A later collection would visit them all, and in a fork it would copy their pages.
        gc.freeze()
        if was_collecting:
            gc.enable()
