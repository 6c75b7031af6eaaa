"""A module for each dialect. Importing them enters their ops in the registry."""

from mlirguard.reference.dialects import (  # noqa: F401
    affine,
    arith,
    bufferization,
    cf,
    complex,
    frontends,
    func,
    gpu,
    linalg,
    llvm,
    math,
    memref,
    omp,
    scf,
    tasks,
    tensor,
    tm_tensor,
    vector,
    vector_memory,
    vector_reductions,
)
