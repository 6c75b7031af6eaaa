"""Writes a random program. A generator is a function that asks a `Writer` for operands and adds an op."""

from __future__ import annotations

import contextlib
import random
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import field
from typing import Any, TypeVar

from mlirguard.hunt.programs.values import INDEX, Type, Value, declared, joined, typed, types_of
from mlirguard.support.records import dataclass

T = TypeVar("T")

ENTRY = "entry"
# Ends each line, before the name of the generator that wrote it.
TAG = " // by "
_DEEPEST = 3
_INTEGERS = ("i32", "i32", "i32", "i32", "i64", "i8", "i16")
_FLOATS = ("f32", "f32", "f32", "f32", "f64", "f16", "bf16")
_FLOAT_LITERALS = ("0.0", "-0.0", "1.0", "-1.0", "2.0", "0.5", "-0.5", "3.0", "-2.0", "0.75", "4.0")


@dataclass(frozen=True)
class Generator:
    name: str
    write: Callable[[Writer], object]
    # It writes to memory, so it may not stand in a body whose iterations have no order.
    writes: bool


GENERATORS: dict[str, Generator] = {}


def generates(family: str, writes: bool = False) -> Callable[[Callable[[Writer], T]], Callable[[Writer], T]]:
    """Let `mlirguard hunt` call `function(writer)` for a statement. Those of a family are used together."""

    def register(function: Callable[[Writer], T]) -> Callable[[Writer], T]:
        name = f"{family}.{function.__name__.strip('_')}"
        GENERATORS[name] = Generator(name, function, writes)
        return function

    return register


@dataclass
class Block:
    """Prints as its ops."""

    values: list[Value]
    is_pure: bool = False
    # The arguments, if this is the body of a function. They grow as operands are asked for.
    arguments: list[Value] | None = None
    lines: list[str] = field(default_factory=list)
    # Written last, the newest first.
    closing: list[Callable[[], object]] = field(default_factory=list)

    def __str__(self) -> str:
        return "\n" + "".join(line + "\n" for line in self.lines)


class Writer:
    def __init__(self, source: random.Random, generators: Sequence[Generator]) -> None:
        self.random, self._generators = source, generators
        # Few types and sizes, so that one op's result fits another.
        self._integer, self._float = self.pick(_INTEGERS), self.pick(_FLOATS)
        self._element = self._float if self.chance(0.25) else self._integer
        self._sizes = [self.pick((2, 3, 4, 4, 5, 6, 8)), self.pick((1, 2, 3, 4))]
        self._dynamic_share = self.pick((0, 0, 0, 0.4))
        # Deallocation passes take only programs that free nothing.
        self.frees = self.chance(0.6)
        self.globals: list[str] = []
        self._blocks: list[Block] = []
        self._used: set[str] = set()
        self._count, self._fuel, self._author = 0, self.number(2, 7), ""

    def program(self) -> str:
        with self.function(ENTRY):
            self._write(self._generators[0] if self.chance(0.6) else self.pick(self._generators))
            self.statements(self.number(0, 3))
            if TAG + self._generators[0].name not in str(self._blocks[-1]):
                self._write(self._generators[0])
        return "\n".join(self.globals) + "\n"

    # Chance.

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def number(self, low: int, high: int) -> int:
        return self.random.randint(low, high)

    def pick(self, choices: Sequence[T] | str) -> Any:
        """One of `choices`, or one word of them."""
        return self.random.choice(choices.split() if isinstance(choices, str) else choices)

    def shuffled(self, items: Iterable[T]) -> list[T]:
        listed = list(items)
        return self.random.sample(listed, len(listed))

    def element(self) -> str:
        return str(self._element)

    def integer(self) -> str:
        return str(self._integer if self.chance(0.8) else self.pick((*_INTEGERS, "index", "i1")))

    def floating(self) -> str:
        return str(self._float if self.chance(0.85) else self.pick(_FLOATS))

    def size(self) -> int:
        return int(self.pick(self._sizes) if self.chance(0.85) else self.number(1, 7))

    def type(self, kind: str, shape: Iterable[int] | None = None, element: str = "") -> Type:
        if shape is None:
            shape = [self.size() for _ in range(self.pick((1, 1, 1, 2, 2, 2, 3)) if kind else 0)]
        sizes = tuple(shape)
        hidden = [axis for axis in range(len(sizes)) if kind != "vector" and self.chance(self._dynamic_share)]
        return Type(element or self._element, kind, sizes, frozenset(hidden))

    # Operands.

    def visible(self, where: Callable[[Value], object] = bool) -> list[Value]:
        """Oldest first. A body without order sees no buffer from outside, which others may be writing."""
        found: list[Value] = []
        hides_buffers = False
        for block in reversed(self._blocks):
            found[:0] = [v for v in block.values if not (hides_buffers and v.roots) and where(v)]
            hides_buffers |= block.is_pure
            if block.arguments is not None:
                break
        return found

    def existing(self, where: Callable[[Value], object], share: float = 0.85) -> Value | None:
        """Mostly a recent one that nothing uses yet, which makes chains of ops."""
        found = self.visible(where)
        if not found or not self.chance(share):
            return None
        unused = [value for value in found if value.name not in self._used]
        return self.random.choice(unused[-2:] if unused and self.chance(0.7) else found[-5:])

    def value(self, type_: Type | str) -> Value:
        wanted = Type(type_) if isinstance(type_, str) else type_
        return self.existing(lambda value: value.type == wanted, 0.75) or self.fresh(wanted)

    def some(self, kind: str, where: Callable[[Type], object] = bool, **new: Any) -> Value:
        """A value of that kind that `where` accepts, or else a new one of `type(kind, **new)`."""
        found = self.existing(lambda value: value.type.kind == kind and where(value.type))
        return found or self.fresh(self.type(kind, **new))

    def fresh(self, type_: Type) -> Value:
        can_be_constant = (
            type_.kind != "memref" and not type_.dynamic and (type_.is_float or type_.is_integer)
        )
        return self.constant(type_) if can_be_constant and self.chance(0.2) else self.argument(type_)

    def argument(self, type_: Type) -> Value:
        function = next(block for block in reversed(self._blocks) if block.arguments is not None)
        assert function.arguments is not None
        value = self.new(type_, affine="symbol" if type_ == INDEX else "")
        function.arguments.append(value)
        function.values.append(value)
        return value

    def constant(self, type_: Type, literal: object = None) -> Value:
        if literal is None:
            is_listed = type_.rank and type_.count <= 24 and self.chance(0.5)
            literal = self._nested(type_, type_.shape if is_listed else ())
        text = f"dense<{literal}>" if type_.kind else literal
        is_index = type_ == INDEX
        below = int(str(literal)) + 1 if is_index and int(str(literal)) >= 0 else None
        value = self.op(f"arith.constant {text} : {type_}", type_, below=below, affine="symbol" * is_index)
        self.drop(value)
        return value

    def index(self, number: int) -> Value:
        return self.constant(INDEX, number)

    def index_below(self, limit: int) -> Value:
        """An index from 0 to `limit` - 1."""
        if found := self.existing(lambda value: value.below is not None and value.below <= limit, 0.7):
            return found
        if limit == 1 or self.chance(0.65):
            return self.index(self.number(0, limit - 1))
        return self.op(f"arith.remui {self.value(INDEX)}, {self.index(limit)} : index", INDEX, below=limit)

    def place_in(self, shape: Iterable[int]) -> str:
        return f"[{joined(map(self.index_below, shape))}]"

    def unused(self) -> list[Value]:
        """The values of the current block that nothing uses."""
        block = self._blocks[-1]
        idle = (value for value in block.values if value.name not in self._used and not value.roots)
        return [value for value in idle if value not in (block.arguments or ())]

    def adopt(self, values: Iterable[Value]) -> None:
        """Offer values that `new` named as operands from here on."""
        self._blocks[-1].values += values

    def drop(self, *values: Value) -> None:
        """Let these go unused."""
        self._used.update(value.name for value in values)

    def forget(self, where: Callable[[Value], object]) -> None:
        """Offer these values of the current block no more."""
        self._blocks[-1].values[:] = [value for value in self._blocks[-1].values if not where(value)]

    # Ops.

    def new(self, type_: Type, **facts: Any) -> Value:
        """A name for a result or a block's argument."""
        name = f"%{self.symbol('v')}"
        if type_.kind == "memref":
            facts.setdefault("roots", frozenset({name}))
        return Value(name, type_, **facts)

    def symbol(self, stem: str) -> str:
        self._count += 1
        return f"{stem}{self._count}"

    def op(self, text: str, type_: Type | str, **facts: Any) -> Value:
        """Add `%result = text`."""
        return self.ops(text, [Type(type_) if isinstance(type_, str) else type_], **facts)[0]

    def ops(self, text: str, types: Iterable[Type] = (), **facts: Any) -> list[Value]:
        """Add an op with any number of results."""
        results = [self.new(type_, **facts) for type_ in types]
        self._used.update(re.findall(r"%\w+", text))
        first, newline, rest = text.partition("\n")
        block = self._blocks[-1]
        block.lines.append(
            f"{joined(results)}{' = ' * bool(results)}{first}{TAG}{self._author}{newline}{rest}"
        )
        block.values += results
        return results

    @property
    def depth(self) -> int:
        """How many blocks lie between this one and its function's."""
        return next(n for n, block in enumerate(reversed(self._blocks)) if block.arguments is not None)

    @property
    def is_pure(self) -> bool:
        return any(block.is_pure for block in self._blocks)

    @contextlib.contextmanager
    def block(self, arguments: Iterable[Value] = (), pure: bool = False) -> Iterator[Block]:
        self._blocks.append(Block(list(arguments), pure))
        yield self._blocks[-1]
        self._blocks.pop()

    @contextlib.contextmanager
    def function(self, name: str, results: list[Value] | None = None) -> Iterator[list[Value]]:
        """Gives its arguments. It returns `results`, to which all that is left unused is added."""
        arguments: list[Value] = []
        returned = [] if results is None else results
        with self.block() as body:
            body.arguments = arguments
            yield arguments
            self.close()
            returned += [value for value in self.unused() if value not in returned]
            self.ops(f"func.return {typed(returned)}")
        head = f"func.func {'private ' * (name != ENTRY)}@{name}({declared(arguments)})"
        self.globals.append(f"{head} -> ({types_of(returned)}) {{{TAG}{self._author}{body}}}")

    def at_end(self, write: Callable[[], object]) -> None:
        self._blocks[-1].closing.append(write)

    def close(self) -> None:
        """Write what was left for the end of this block."""
        while self._blocks[-1].closing:
            self._blocks[-1].closing.pop()()

    def statements(self, count: int | None = None) -> None:
        """Add some statements of this program's generators."""
        allowed = [each for each in self._generators if not (each.writes and self.is_pure)]
        for _ in range(self.number(0, 2) if count is None else count):
            if allowed and self._fuel > 0 and len(self._blocks) <= _DEEPEST + 1:
                self._write(self.pick(allowed))

    def _write(self, generator: Generator) -> None:
        self._fuel -= 1
        outer, self._author = self._author, generator.name
        generator.write(self)
        self._author = outer

    def _nested(self, type_: Type, shape: Sequence[int]) -> str:
        if shape:
            return f"[{joined(self._nested(type_, shape[1:]) for _ in range(shape[0]))}]"
        if type_.is_float:
            return str(self.pick(_FLOAT_LITERALS))
        if type_.bits == 1:
            return str(self.number(0, 1))
        top = 1 << (type_.bits - 1)
        edges = (-top, top - 1, top - 28, top // 2, -top + 1, min(top - 1, 255), min(top - 1, 1 << 32))
        return str(self.pick(edges) if self.chance(0.2) else self.pick((0, 1, 1, -1, 2, 2, 3, 4, 5, 7, -3)))
