"""The table of ops, and the ways to enter one."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from mlirguard.ops import Role, dialect_of
from mlirguard.reference.machine import Machine
from mlirguard.reference.program import Instruction, Semantics
from mlirguard.reference.steps import Function
from mlirguard.reference.values.types import ValueType

F = TypeVar("F", bound=Function)

# The modules in `dialects/` that hold a dialect's ops, for those that many checks do without.
_LOADED_LATE = {
    **{name: (name,) for name in ("affine", "cf", "complex", "gpu", "llvm", "omp", "scf", "tm_tensor")},
    **dict.fromkeys(("bufferization", "builtin", "ml_program"), ("bufferization",)),
    **dict.fromkeys(("chlo", "stablehlo", "tosa"), ("frontends",)),
    "async": ("tasks",),
    "ub": ("cf",),
    "vector": ("vector", "vector_memory", "vector_reductions"),
}


@functools.cache
def load_dialect(dialect: str) -> None:
    for module in _LOADED_LATE.get(dialect, ()):
        importlib.import_module(f"mlirguard.reference.dialects.{module}")


def load_all_dialects() -> None:
    for dialect in _LOADED_LATE:
        load_dialect(dialect)


class _Table(dict[str, Semantics]):
    def __missing__(self, name: str) -> Semantics:
        load_dialect(dialect_of(name))
        if name not in self:
            raise KeyError(name)
        return self[name]


SEMANTICS = _Table()
# For the ops that only an audit runs. No comparison rests on them.
IN_AUDITS: dict[str, Semantics] = {}
# For the ops that the user says allocate and free, whatever their names.
OF_OWN_ALLOCATORS: dict[Role, Semantics] = {}


def prepares(*names: str, **traits: Any) -> Callable[[F], F]:
    """Enter `prepare(op)`, which does once what it can and returns a function of the operands."""

    def register(prepare: F) -> F:
        SEMANTICS.update(dict.fromkeys(names, Semantics(prepare, **traits)))
        return prepare

    return register


def executes(*names: str, **traits: Any) -> Callable[[F], F]:
    """Enter `function(op, *operands)`. Its operands may be Partial."""

    def register(function: F) -> F:
        prepares(*names, **traits)(lambda op: functools.partial(function, op))
        return function

    return register


def terminators(*names: str) -> None:
    """Enter ops that end a block. The op around the block gives them their meaning."""
    SEMANTICS.update(dict.fromkeys(names, Semantics(None)))


def branches(name: str) -> Callable[[F], F]:
    def register(jump: F) -> F:
        SEMANTICS[name] = Semantics(None, jump=jump)
        return jump

    return register


def build(op: Instruction, name: str, operands: Sequence[ValueType], result: ValueType) -> Function:
    """The op `name` on these types, as a part of `op`."""
    return op.part(name, table_of(op.machine)[name], operands, result)


def table_of(machine: Machine) -> Mapping[str, Semantics]:
    return SEMANTICS if machine.algebra is None else machine.algebra.semantics
