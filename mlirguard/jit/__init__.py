"""Compiles a bufferized module with guards, and runs it in a child process."""

from mlirguard.jit.calling.layouts import Variation
from mlirguard.jit.lowering.counting import BlockCounter
from mlirguard.jit.lowering.plain_types import VSCALE_IS_ONE
from mlirguard.jit.program import GuardedProgram, warm_up
from mlirguard.jit.records import JitOptions, Run

__all__ = ["VSCALE_IS_ONE", "BlockCounter", "GuardedProgram", "JitOptions", "Run", "Variation", "warm_up"]
