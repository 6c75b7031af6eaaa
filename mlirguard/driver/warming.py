"""Pays the one-time costs of a check in the process that workers are forked from."""

from __future__ import annotations

import functools
import gc
import importlib

from mlirguard.ir.bindings import context
from mlirguard.plugins import find_pass


@functools.cache
def warm_up() -> None:
    context()
    for module in ("checking", "execution"):
        importlib.import_module(f"mlirguard.driver.{module}")
    find_pass("mlirguard-lifo")
    # A collection in a worker would touch, and so copy, every page of these objects.
    gc.freeze()
