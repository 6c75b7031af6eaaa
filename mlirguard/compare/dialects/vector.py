"""Vectors."""

from mlirguard.compare.dialects.table import Rounding, enter

enter("vector", "contract reduction multi_reduction", Rounding.SUMS)
