"""The reference: an interpreter of the source in NumPy, which shares no logic with any MLIR pass."""

from mlirguard.reference.interpreter import Reference, covered_ops
from mlirguard.reference.user import evaluates, user_reference

__all__ = ["Reference", "covered_ops", "evaluates", "user_reference"]
