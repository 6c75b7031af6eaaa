"""The transfer rules, a module a dialect. Importing a module enters its rules in the table."""

from mlirguard.lifetimes.dialects import (  # noqa: F401
    affine,
    arith,
    bufferization,
    cf,
    compute,
    dma,
    func,
    llvm,
    memref,
    omp,
    scf,
)
from mlirguard.lifetimes.dialects.table import rule_for

__all__ = ["rule_for"]
