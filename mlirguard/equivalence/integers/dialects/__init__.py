"""Importing this enters the ops."""

from mlirguard.equivalence.integers.dialects import affine, arith, control, indexing  # noqa: F401
