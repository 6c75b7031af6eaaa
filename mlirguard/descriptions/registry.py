"""The public ways to describe a dialect. docs/dialects.md is their manual."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias, TypeVar, get_args

from mlirguard.descriptions.own_op import OwnOp
from mlirguard.ir.structure import body, terminator
from mlirguard.ops import View, own

F = TypeVar("F", bound=Callable[..., Any])
Expansion: TypeAlias = Callable[[OwnOp], str | None]
Kind: TypeAlias = Literal[
    "function", "return", "call", "identity", "view", "inline", "argument", "result", "ignored"
]

EXPANSIONS: dict[str, Expansion] = {}
TYPES: dict[str, Callable[[str], str]] = {}
PREPARATIONS: list[Callable[[Any], None]] = []


def describe(
    *names: str,
    kind: Kind | None = None,
    reads: Sequence[int] | None = None,
    writes: Sequence[int] | None = None,
    key: str | None = None,
) -> None:
    """Say what `kind` of op each of `names` is, or else which of its operands it `reads` and `writes`.

    `key` is the attribute that tells one "argument" or "result" from another.
    """
    _require_names("describe", names)
    if (kind is None) == (reads is None and writes is None):
        raise TypeError("describe takes either a kind, or reads and writes")
    if kind not in (None, *get_args(Kind)):
        raise ValueError(f"'{kind}' is no kind of op; the kinds are {', '.join(get_args(Kind))}")
    for name in names:
        if kind is None:
            own.enter_access(name, reads, writes)
        elif kind in ("function", "return", "call"):
            own.COUNTERPARTS[name] = "func.func" if kind == "function" else f"func.{kind}"
        elif kind == "view":
            own.enter_view(name, View.PART)
        elif kind == "argument":
            EXPANSIONS[name] = lambda op: _argument(op, key)
        elif kind == "result":
            EXPANSIONS[name] = lambda op: _result(op, key)
        else:
            EXPANSIONS[name] = {"identity": _identity, "inline": _inline, "ignored": _ignored}[kind]
        if kind == "identity":
            own.enter_view(name, View.WHOLE)


def expands(*names: str) -> Callable[[F], F]:
    """Give the ops `names` the meaning of the upstream MLIR that `function(op)` returns as text.

    The text ends in a `return` of the op's results, if it has any. None leaves the op unknown.
    """
    _require_names("expands", names)

    def register(function: F) -> F:
        EXPANSIONS.update(dict.fromkeys(names, function))
        return function

    return register


def expands_type(name: str) -> Callable[[F], F]:
    """Read the type `name`, such as "!my.tile", as the upstream type that `function(parameters)` spells."""
    if not isinstance(name, str) or not name.startswith("!"):
        raise TypeError('expands_type takes the name of a type, as in @expands_type("!my.tile")')

    def register(function: F) -> F:
        TYPES[name] = function
        return function

    return register


def prepares(function: F) -> F:
    """Have `function(module)` change mlirguard's copy of a module, before any op or type is expanded."""
    PREPARATIONS.append(function)
    return function


def allocator(alloc: str, free: str) -> None:
    """A stack-like pool of its own, as `--allocator ALLOC,FREE` declares it."""
    own.add_allocator(own.parse_allocator(f"{alloc},{free}"))


def _require_names(function: str, names: Sequence[object]) -> None:
    if not names or not all(isinstance(name, str) for name in names):
        raise TypeError(f'{function} takes the names of ops, as in {function}("my.op")')


def _returning(values: Sequence[Any]) -> str:
    return (
        f"return {', '.join(map(str, values))} : {', '.join(str(v.type) for v in values)}" if values else ""
    )


def _identity(op: OwnOp) -> str:
    return _returning(op.operands[: len(op.result_types)])


def _ignored(op: OwnOp) -> str | None:
    return None if op.result_types else ""


def _inline(op: OwnOp) -> str:
    call = op.region(*op.operands[: len(body(op.mlir).arguments)])
    types = [str(value.type) for value in terminator(body(op.mlir)).operands]
    names = ", ".join(f"%r{i}" for i in range(len(types)))
    return f"{names} = {call}\nreturn {names} : {', '.join(types)}" if types else call


def _label(op: OwnOp, key: str | None) -> str:
    return op.name if key is None else f"{op.name} {op.attribute(key)}"


def _argument(op: OwnOp, key: str | None) -> str:
    return _returning([op.argument(_label(op, key), op.result_types[0])])


def _result(op: OwnOp, key: str | None) -> str:
    op.result(_label(op, key), op.operands[0])
    return ""
