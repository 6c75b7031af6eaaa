"""The types and values of a program that is being written. Each prints as MLIR spells it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from mlirguard.support.records import dataclass

# None is `?`.
Extent = int | None


@dataclass(frozen=True)
class Type:
    element: str
    # "tensor", "memref" or "vector"; empty for a scalar.
    kind: str = ""
    # Sizes with which the program is defined, also where the type hides them.
    shape: tuple[int, ...] = ()
    dynamic: frozenset[int] = frozenset()
    # The offset and then the strides, for a memref whose layout is not the identity.
    layout: tuple[Extent, ...] | None = None

    def __str__(self) -> str:
        if not self.kind:
            return self.element
        layout = ""
        if self.layout is not None:
            offset, *strides = map(_spelled, self.layout)
            layout = f", strided<[{joined(strides)}], offset: {offset}>"
        return f"{self.kind}<{''.join(f'{_spelled(size)}x' for size in self.sizes)}{self.element}{layout}>"

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def sizes(self) -> list[Extent]:
        return [None if axis in self.dynamic else size for axis, size in enumerate(self.shape)]

    @property
    def offset_and_strides(self) -> tuple[Extent, ...]:
        return self.layout or (0, *(product(self.sizes[axis + 1 :]) for axis in range(self.rank)))

    @property
    def scalar(self) -> Type:
        return Type(self.element)

    @property
    def part(self) -> str:
        """The `f32` of a `complex<f32>`."""
        return self.element.removeprefix("complex<").removesuffix(">")

    @property
    def is_float(self) -> bool:
        return self.element.startswith(("f", "bf"))

    @property
    def is_integer(self) -> bool:
        """`index` is one."""
        return self.element.startswith("i")

    @property
    def bits(self) -> int:
        return int("".join(filter(str.isdigit, self.element)) or 64)

    def of(self, element: str) -> Type:
        return replace(self, element=element)

    def shaped(self, shape: Iterable[int], dynamic: Iterable[int] = (), kind: str = "") -> Type:
        return Type(self.element, kind or self.kind, tuple(shape), frozenset(dynamic))


INDEX, BOOL = Type("index"), Type("i1")


@dataclass(frozen=True)
class Value:
    name: str
    type: Type
    # For an index that is known to lie from 0 to just below this.
    below: int | None = None
    # "dim" or "symbol", for an index that affine ops accept.
    affine: str = ""
    # For a memref: the names of the buffers that it may be a view of.
    roots: frozenset[str] = frozenset()

    def __str__(self) -> str:
        return self.name

    @property
    def typed(self) -> str:
        return f"{self.name} : {self.type}"


def joined(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def types_of(values: Iterable[Value]) -> str:
    return joined(value.type for value in values)


def typed(values: Sequence[Value]) -> str:
    """`%a, %b : i32, f32`, or nothing."""
    return f"{joined(values)} : {types_of(values)}" if values else ""


def declared(values: Iterable[Value]) -> str:
    return joined(f"{value}: {value.type}" for value in values)


def product(factors: Sequence[Extent]) -> Extent:
    known = [factor for factor in factors if factor is not None]
    return math.prod(known) if len(known) == len(factors) else None


def affine_map(rank: int, results: Iterable[int | str]) -> str:
    """A number among the results is that dimension."""
    shown = (f"d{result}" if isinstance(result, int) else result for result in results)
    return f"affine_map<({joined(f'd{axis}' for axis in range(rank))}) -> ({joined(shown)})>"


def _spelled(extent: Extent) -> str:
    return "?" if extent is None else str(extent)
