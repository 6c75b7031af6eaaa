"""What the guards of one module share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from mlirguard.ir.bindings import Op, Value
from mlirguard.ir.builder import Replacements
from mlirguard.ir.symbols import symbol_name, symbols
from mlirguard.ir.types import Array
from mlirguard.jit.guards.calls import Calls
from mlirguard.jit.guards.sites import Site
from mlirguard.jit.records import JitOptions

LOOPS = frozenset({"scf.for", "scf.while", "scf.parallel"})
CALLS = frozenset({"func.call", "func.call_indirect"})
_FREES = frozenset({"memref.dealloc", "bufferization.dealloc", "memref.realloc"})
_ALLOCATIONS = frozenset({"memref.alloc", "bufferization.clone"})


class Global(NamedTuple):
    site: int
    contents: Array | None


class Guarding:
    def __init__(self, calls: Calls, options: JitOptions, entry: str, eager: bool, prints: bool) -> None:
        self.calls = calls
        self.options = options
        self.entry = entry
        # The code has proved slow: optimise whatever might be the cause.
        self.eager = eager
        self._prints = prints
        self.symbols = symbols(calls.module)
        self.replace = Replacements()
        # Functions that LLVM is to optimise.
        self.hot: set[str] = set()
        self.kernels: dict[str, str] = {}
        self.globals: dict[str, Global] = {}
        self.has_reversible_loops = False
        # Of the function in hand:
        self.is_hot = False
        self.has_branches = False
        self.around_frees: set[Op] = set()
        self.around_allocations: set[Op] = set()
        self.around_allocas: set[Op] = set()
        self.around_prints: set[Op] = set()
        self.sound_views: dict[tuple[Value, Op, int], Value] = {}

    def begin(self, function: Op, ops: list[Op]) -> None:
        names = [op.name for op in ops]

        def around(*wanted: str) -> set[Op]:
            chosen, found = frozenset(wanted), set()
            for op, name in zip(ops, names, strict=True):
                while name in chosen and op != function and (op := op.parent) not in found:
                    found.add(op)
            return found

        self.around_frees = around(*_FREES, *CALLS, *self.options.free_ops)
        self.around_allocations = around(*_ALLOCATIONS, *self.options.alloc_ops)
        self.around_allocas = around("memref.alloca")
        self.around_prints = around("vector.print", "llvm.call", *CALLS) if self._prints else set()
        self.sound_views = {}
        self.has_branches = len(function.regions[0].blocks) > 1
        repeats = self.has_branches or not LOOPS.isdisjoint(names)
        self.is_hot = self.eager and (repeats or symbol_name(function) != self.entry)
        if self.is_hot:
            self.hot.add(symbol_name(function))

    def site(self, op: Op, **details: Any) -> Site:
        return self.calls.sites.describe(op, **details)


Guard: TypeAlias = Callable[[Guarding, Op], None]
