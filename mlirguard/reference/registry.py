"""The table of ops, and the ways to enter one."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar

if TYPE_CHECKING:
    from mlirguard.reference.program import Node

# From the operands to the result: a value, a sequence of several, or None.
Function: TypeAlias = Callable[..., Any]
F = TypeVar("F", bound=Function)


class Semantics(NamedTuple):
    # Called once for each op and kind of arithmetic.
    prepare: Callable[[Node], Function]
    # The op has no side effect, and takes an array of lanes wherever it takes a scalar.
    lanes: bool = False
    # The position of a tensor or vector operand that the function receives as a Canvas, to write.
    updates: int | None = None
    # Called when the op is decoded. Raises Unsupported.
    check: Callable[[Node], object] | None = None


SEMANTICS: dict[str, Semantics] = {}
# The ops that end a block. The op around the block gives them their meaning.
TERMINATORS: set[str] = set()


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
    TERMINATORS.update(names)
