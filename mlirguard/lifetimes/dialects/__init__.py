"""The transfer rules, a module a dialect. Importing a module enters its rules in the table."""

from mlirguard.lifetimes.dialects import affine, arith, bufferization, cf, compute, func, llvm, memref, scf
from mlirguard.lifetimes.dialects.table import rule_for

__all__ = ["affine", "arith", "bufferization", "cf", "compute", "func", "llvm", "memref", "rule_for", "scf"]
