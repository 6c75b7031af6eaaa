"""Pays the one-time costs of a check in the process that workers are forked from."""

from __future__ import annotations

import functools
import importlib

from mlirguard import jit
from mlirguard.ir.bindings import context
from mlirguard.plugins import find_pass
from mlirguard.reference.registry import load_all_dialects
from mlirguard.support import importing

# What a typical small check imports on its way.
_MODULES = (
    "mlirguard.driver.checking",
    "mlirguard.driver.extensions",
    "mlirguard.driver.stages.dynamic",
    "mlirguard.driver.stages.oracle",
    "mlirguard.driver.stages.reaching",
    "mlirguard.equivalence.integers.prover",
    "mlirguard.equivalence.reals",
    "mlirguard.inputs.aimed.search",
    "mlirguard.passes.lifo.rewriting",
    "numpy.random",
)


@functools.cache
def warm_up() -> None:
    with importing.quickly():
        context()
        for module in _MODULES:
            importlib.import_module(module)
        load_all_dialects()
        find_pass("mlirguard-lifo")
        jit.warm_up()
