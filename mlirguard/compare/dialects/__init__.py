"""How each op rounds, a module a dialect. Importing a module enters its ops."""

from mlirguard.compare.dialects import arith, linalg, scf, vector  # noqa: F401
from mlirguard.compare.dialects.table import NARROWINGS, NEVER_SUM, ROUNDINGS, Rounding

__all__ = ["NARROWINGS", "NEVER_SUM", "ROUNDINGS", "Rounding"]
