"""The generators that ship, a module for each dialect. Importing this registers them."""

from mlirguard.hunt.programs.dialects import (  # noqa: F401
    affine,
    arith,
    control,
    linalg,
    memref,
    named_linalg,
    tensor,
    vector,
    vector_memory,
)
