"""What each op means for inputs, a module a dialect. Importing a module enters its meanings and rules."""

from mlirguard.inputs.dialects import affine, arith, cf, linalg, memref, scf, tensor, vector  # noqa: F401
from mlirguard.inputs.dialects.meanings import Domain, meaning

__all__ = ["Domain", "meaning"]
