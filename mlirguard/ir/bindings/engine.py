"""MLIR's execution engine, with LLVM set to compile quickly: a check runs its code only a few times."""

from __future__ import annotations

import ctypes

from torch_mlir import ir
from torch_mlir.execution_engine import ExecutionEngine

from mlirguard.ir.bindings.c_api import library
from mlirguard.ir.bindings.names import address_in

# Unrolling is two thirds of the time that optimising takes. These cannot be unset, but only workers optimise.
_LITTLE_UNROLLING = ("-unroll-runtime=false", "-unroll-allow-partial=false", "-unroll-full-max-count=4")


class Engine(ExecutionEngine):
    """Raises `RuntimeError` if LLVM cannot translate the module. The first look-up compiles it."""

    def __init__(self, module: ir.Module, opt_level: int) -> None:
        self._is_optimised = opt_level > 0
        for option in _LITTLE_UNROLLING if self._is_optimised else ():
            _set_llvm_option(option)
        super().__init__(module, opt_level=opt_level, enable_object_dump=False, enable_pic=True)

    def raw_lookup(self, func_name: str) -> int:
        # At any level the engine takes the greedy register allocator, which doubles the time.
        _set_llvm_option(f"-optimize-regalloc={self._is_optimised}")
        try:
            return address_in(self, func_name)
        finally:
            _set_llvm_option("-optimize-regalloc=true")


def _set_llvm_option(option: str) -> None:
    library().LLVMParseCommandLineOptions(2, (ctypes.c_char_p * 2)(b"mlirguard", option.encode()), None)
