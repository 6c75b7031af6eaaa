"""The entries, a module a dialect."""

from mlirguard.ops.dialects import (  # noqa: F401
    affine,
    arith,
    bufferization,
    cf,
    func,
    gpu,
    linalg,
    llvm,
    memref,
    omp,
    scf,
    tasks,
    tensor,
    vector,
)
