"""Symbolic values. A flag is a condition; any other value is a set of cases, each under a condition."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import field
from enum import Enum, IntEnum
from typing import Any, NamedTuple, TypeAlias

from mlirguard.lifetimes.domain.bdd import TRUE, Condition, Diagrams
from mlirguard.lifetimes.domain.paths import Step
from mlirguard.model.program import Node
from mlirguard.support.records import dataclass

_MOST_CASES_COMPARED_IN_PAIRS = 4


class Freedom(IntEnum):
    """How far an unknown is known to take every value that the analysis gives it."""

    # An argument of the entry: the caller chooses it.
    INPUT = 0
    # Loaded or computed, by rules that are not modelled.
    DATA = 1
    # Which state a loop or a recursion ended in. Not every state goes with every input.
    OUTCOME = 2


@dataclass(eq=False, slots=True)
class Symbol:
    """An unknown scalar, read as a signed integer from `low` to `high`."""

    # When it got its value, by the analysis's clock.
    born: int
    low: int
    high: int
    freedom: Freedom = Freedom.DATA
    # The value that it stands for, and the axis if it is a size of that value.
    value: int | None = None
    axis: int | None = None
    # The buffer whose address it is, and the one whose address it was computed from.
    address_of: Buffer | None = None
    points_into: Buffer | None = None
    # For each constant in `cuts`, the condition that the symbol is at most that.
    cuts: list[int] = field(default_factory=list)
    at_most: dict[int, Condition] = field(default_factory=dict)
    # Whether the program tests its sign, and so expects negative values.
    sign_tested: bool = False
    # Whether it stands for the values that a loop carries.
    counts: bool = False
    formula: Formula | None = None


class Formula(NamedTuple):
    """How a symbol follows from terms of this width."""

    # A binary op or a predicate, by arith's name for it; or "resize", which keeps the sign.
    name: str
    operands: tuple[Term, ...]
    width: int


class Storage(Enum):
    """Where a buffer lives. The values read after "it is"."""

    POOL = "in the pool"
    HEAP = "on the heap"
    EXTERNAL = "the result of an external function"
    TENSOR = "the storage of a tensor"
    STACK = "on the call stack"
    GLOBAL = "a global"
    CONSTANT = "a constant global"
    ARGUMENT = "an argument, which belongs to the caller"
    # An argument of a function that is analysed apart from its callers.
    BORROWED = "borrowed"
    UNTRACKED = "not tracked"


@dataclass(eq=False, slots=True)
class Buffer:
    """One allocation of a run."""

    storage: Storage
    # The value that first named it; -1 if none did.
    value: int
    site: Node | None
    born: int
    allocated: Condition = TRUE
    live: Condition = TRUE
    # When and under what condition it was freed, and by which op.
    frees: tuple[tuple[int, Condition, Node], ...] = ()
    sizes: dict[int, Cases] = field(default_factory=dict)
    address: Symbol | None = None
    # The way to its allocation, unless a loop has generalized that away.
    path: Step | None = None
    # Stands for buffers that earlier iterations leaked: they still cover what lies beneath.
    leaked: bool = False


# A tensor of its own, a null pointer, or a buffer of which nothing is known. It is never freed.
UNTRACKED = Buffer(Storage.UNTRACKED, -1, None, 0)
# What a number points into if it is computed from addresses, but not plainly from one.
SOME_BUFFER = Buffer(Storage.UNTRACKED, -1, None, 0)

# A symbol plus a constant, or a constant alone.
Term: TypeAlias = tuple[Symbol | None, int]
# Terms or buffers, each with the condition under which the value is that one. The conditions are disjoint.
Cases: TypeAlias = dict[Any, Condition]
# None where the value does not matter.
Value: TypeAlias = Condition | Cases | None
Logic: TypeAlias = Diagrams[Symbol]


class Merged(dict[Any, Condition]):
    """Cases that remember what they were merged from. Two long chains then compare link by link."""

    __slots__ = ("parts", "serial")

    def __init__(self, cases: Cases, parts: list[tuple[Condition, Cases]], serial: int) -> None:
        super().__init__(cases)
        self.parts = parts
        self.serial = serial


class Addresses(dict[Any, Condition]):
    """The cases of the address of `buffers`."""

    __slots__ = ("buffers",)

    def __init__(self, cases: Cases, buffers: Cases) -> None:
        super().__init__(cases)
        self.buffers = buffers


def constant(number: int) -> Cases:
    return {(None, number): TRUE}


def as_constant(cases: Cases) -> int | None:
    if len(cases) != 1:
        return None
    symbol, number = next(iter(cases))
    return int(number) if symbol is None else None


def gather(logic: Logic, cases: Iterable[tuple[Any, Condition]]) -> Cases:
    found: Cases = {}
    for key, condition in cases:
        if condition:
            found[key] = logic.either(found[key], condition) if key in found else condition
    return found


def merge_cases(logic: Logic, options: list[tuple[Condition, Cases]]) -> Cases:
    logic.spend(sum(len(cases) for _, cases in options))
    pairs = ((key, logic.both(when, inner)) for when, cases in options for key, inner in cases.items())
    merged = gather(logic, pairs)
    if len(merged) > _MOST_CASES_COMPARED_IN_PAIRS:
        return Merged(merged, options, logic.work)
    return dict.fromkeys(merged, TRUE) if len(merged) == 1 else merged


def merge(logic: Logic, options: list[tuple[Condition, Value]]) -> Value:
    """The value that is each option under its condition. The conditions are disjoint."""
    given = [(when, value) for when, value in options if value is not None]
    if not given:
        return None
    first = given[0][1]
    if all(value == first for _, value in given):
        return first
    if isinstance(first, dict):
        return merge_cases(logic, [(when, value) for when, value in given if isinstance(value, dict)])
    return logic.any_of(logic.both(when, flag) for when, flag in given if isinstance(flag, int))
