"""Pays the one-time costs of a check in the process that workers are forked from."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Sized

from mlirguard.driver.options import Options
from mlirguard.plugins import find_pass
from mlirguard.support import float_mode, importing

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
    with float_mode.standard(), importing.quickly():
        from mlirguard import jit
        from mlirguard.ir.bindings import context
        from mlirguard.reference.registry import load_all_dialects

        context()
        for module in _MODULES:
            importlib.import_module(module)
        load_all_dialects()
        find_pass("mlirguard-lifo")
        jit.warm_up()


def warm_up_for(items: Sized, options: Options) -> None:
    """Before each item gets a fork of its own."""
    if len(items) > 1 and not options.static_only:
        warm_up()
