"""A module for each dialect. Importing them enters their ops in the registry."""

from mlirguard.reference.dialects import (  # noqa: F401
    affine,
    arith,
    bufferization,
    cf,
    complex,
    func,
    linalg,
    llvm,
    math,
    memref,
    scf,
    tensor,
    tm_tensor,
    vector,
    vector_memory,
    vector_reductions,
)
