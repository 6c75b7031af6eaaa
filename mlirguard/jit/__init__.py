"""Compiles a bufferized module with guards, and runs it in a child process."""

from mlirguard.jit.calling.layouts import Variation
from mlirguard.jit.program import GuardedProgram, warm_up
from mlirguard.jit.records import JitOptions, Run

__all__ = ["GuardedProgram", "JitOptions", "Run", "Variation", "warm_up"]
