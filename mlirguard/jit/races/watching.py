"""Which loops and accesses of a module are watched. Ops go by their locations, which outlast lowering."""

from __future__ import annotations

from dataclasses import field

from mlirguard import ops
from mlirguard.ir.bindings import Op, walk
from mlirguard.ir.locations import locate
from mlirguard.ir.symbols import symbol_name
from mlirguard.ops import Role
from mlirguard.results import Location
from mlirguard.support.records import dataclass
from mlirguard.support.wording import counted

# A unit attribute: this load or store is a part of an atomic op.
ATOMIC_MARK = "mlirguard.atomic"
# On a parallel loop: what to call its iterations.
NOUN_MARK = "mlirguard.noun"


def is_atomic(op: Op) -> bool:
    ordered = "ordering" in op.attributes and op.attributes["ordering"].value != 0
    return ops.role(op) is Role.ATOMIC or ATOMIC_MARK in op.attributes or ordered


def is_parallel_loop(op: Op) -> bool:
    facts = ops.facts(op.name)
    return facts.is_parallel and facts.ranges is not None


@dataclass
class Watching:
    # Every access is watched: tasks run beside all other code.
    everything: bool = False
    # Threads or iterations call these, so each access in them is watched.
    functions: set[str] = field(default_factory=set)
    # Each access in these is watched, unless it is cleared.
    loops: set[str] = field(default_factory=set)
    cleared: set[str] = field(default_factory=set)
    settled_nests: int = 0
    watched_nests: int = 0
    known_races: frozenset[Location] = frozenset()

    def is_known_to_race(self, op: Op) -> bool:
        return bool(self.known_races) and locate(op) in self.known_races

    def watches_loop(self, op: Op) -> bool:
        return bool(self.loops) and is_parallel_loop(op) and str(op.location) in self.loops

    def watched_in(self, function: Op, inside: list[Op]) -> set[Op]:
        if self.everything or symbol_name(function) in self.functions:
            return {op for op in inside if not self.is_known_to_race(op)}
        within = {op for loop in filter(self.watches_loop, inside) for op in walk(loop)}
        return {op for op in within if str(op.location) not in self.cleared and not self.is_known_to_race(op)}

    def notes(self) -> list[str]:
        settled = f"by their indices, no race at any size in {counted(self.settled_nests, 'parallel loop')}"
        watched = f"shadow memory looked for races in {counted(self.watched_nests, 'parallel loop')}"
        return [settled] * bool(self.settled_nests) + [watched] * bool(self.watched_nests)
