"""Does to a StableHLO module what `stablehlo-legalize-to-linalg` needs done first."""

from __future__ import annotations

import contextlib

from mlirguard.ir.bindings import Module, clone, ir, load_torch_dialects, run_passes
from mlirguard.plugins import PassRun, python_pass

from .dialects.stablehlo_loops import write_as_loops

# They make shapes static, and refuse a module with an op that they do not expect.
_REFINEMENTS = "func.func(shape-legalize-to-stablehlo, stablehlo-canonicalize-dynamism)"


@python_pass("mlirguard-prepare-stablehlo")
def prepare_stablehlo(module: Module, run: PassRun) -> None:
    load_torch_dialects()
    with contextlib.suppress(ir.MLIRError):
        run_passes(clone(module), _REFINEMENTS)
        run_passes(module, _REFINEMENTS)
    write_as_loops(module)
