"""Judges compiled results against the source's."""

from mlirguard.compare.comparator import Comparator, Tolerance
from mlirguard.compare.tally import Conclusion

__all__ = ["Comparator", "Conclusion", "Tolerance"]
