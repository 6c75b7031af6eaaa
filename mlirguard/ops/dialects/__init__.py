"""The entries, a module a dialect."""

from mlirguard.ops.dialects import (  # noqa: F401
    affine,
    arith,
    bufferization,
    cf,
    func,
    linalg,
    llvm,
    memref,
    omp,
    scf,
    tensor,
    vector,
)
