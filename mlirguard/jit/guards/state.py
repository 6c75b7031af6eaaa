"""What the guards of one module share."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeAlias

from mlirguard import ops
from mlirguard.ir.bindings import Op, Value
from mlirguard.ir.editing import Replacements
from mlirguard.ir.symbols import has_body, symbol_name, symbols
from mlirguard.ir.types import Array
from mlirguard.jit.guards.calls import Calls
from mlirguard.jit.guards.sites import Site
from mlirguard.jit.races.watching import Watching, is_atomic
from mlirguard.ops import Role
from mlirguard.runtime import Watch

_OPS_OF_A_MODEL = 48


class Global(NamedTuple):
    site: int
    contents: Array | None


class Guarding:
    def __init__(self, calls: Calls, entry: str, eager: bool, prints: bool, watching: Watching) -> None:
        self.calls = calls
        self.watching = watching
        self.entry = entry
        # The code has proved slow: optimise whatever might be the cause.
        self.eager = eager
        self._prints = prints
        self.symbols = symbols(calls.module)
        self.replace = Replacements()
        # Functions that LLVM is to optimise.
        self.hot: set[str] = set()
        self.kernels: dict[Hashable, str] = {}
        self.globals: dict[str, Global] = {}
        self.externals = {name for name, op in self.symbols.items() if len(op.regions) and not has_body(op)}
        self.has_reversible_loops = self.packs_flags = False
        self.assumptions: set[str] = set()
        # What the code calls in Python.
        self.callbacks: list[object] = []
        # Of the function in hand:
        self.is_hot = self.is_model = False
        self.has_branches = False
        self.around_frees: set[Op] = set()
        self.around_allocations: set[Op] = set()
        self.around_allocas: set[Op] = set()
        self.around_prints: set[Op] = set()
        self.sound_views: dict[tuple[Value, Op, int], Value] = {}
        self.adopted: dict[Op, Value] = {}
        self.watched: set[Op] = set()

    def begin(self, function: Op, inside: list[Op]) -> None:
        entries = [ops.facts(op.name) for op in inside]

        def around(wanted: Callable[[ops.Facts], bool]) -> set[Op]:
            found = set()
            for op in itertools.compress(inside, map(wanted, entries)):
                while op != function and (op := op.parent) not in found:
                    found.add(op)
            return found

        self.around_frees = around(lambda facts: facts.can_free or facts.role is Role.CALL)
        self.around_allocations = around(lambda facts: facts.allocates is ops.Storage.HEAP)
        self.around_allocas = around(lambda facts: facts.allocates is ops.Storage.STACK)
        self.around_prints = around(lambda facts: self._prints and facts.role in (Role.PRINT, Role.CALL))
        self.sound_views, self.adopted = {}, {}
        self.watched = self.watching.watched_in(function, inside)
        self.is_model = sum(facts.role is Role.STRUCTURED for facts in entries) >= _OPS_OF_A_MODEL
        self.has_branches = len(function.regions[0].blocks) > 1
        repeats = self.has_branches or any(facts.role is Role.LOOP for facts in entries)
        self.is_hot = self.eager and (repeats or symbol_name(function) != self.entry)
        if self.is_hot:
            self.hot.add(symbol_name(function))

    def site(self, op: Op, **details: Any) -> Site:
        if op in self.watched:
            details["watch"] = Watch.ATOMIC if is_atomic(op) else Watch.PLAIN
        return self.calls.sites.describe(op, **details)


Guard: TypeAlias = Callable[[Guarding, Op], None]
