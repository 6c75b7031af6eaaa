"""The static checker: proves buffer lifetimes and the order of frees on every path."""

from mlirguard.lifetimes.checker import StaticOptions, StaticReport, analyze, heap_allocations

__all__ = ["StaticOptions", "StaticReport", "analyze", "heap_allocations"]
