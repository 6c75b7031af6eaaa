"""A module for each dialect. Importing one enters its ops, and the registry imports the rarer ones late."""

from mlirguard.reference.dialects import arith, func, linalg, math, memref, tensor  # noqa: F401
