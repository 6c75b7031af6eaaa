"""Works out a dynamic size at an earlier point than the one at which the program computes it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from mlirguard.ir.bindings import Attribute, Op, Type, Value, ir
from mlirguard.ir.buffer_flow import Use, producer, producer_name

from ..building import Builder, attributes_of, boolean, dynamic_axes, predicate_attribute
from .dominance import is_available

_DEEPEST_TERM = 24
# These cannot trap, so they may run where the program would not have run them.
_SPECULATABLE = frozenset(
    {
        *(f"arith.{name}" for name in ("addi", "subi", "muli", "maxsi", "maxui", "minsi", "minui", "select")),
        *(
            f"arith.{name}"
            for name in ("andi", "ori", "xori", "cmpi", "extsi", "extui", "trunci", "constant")
        ),
        *(f"index.{name}" for name in ("add", "sub", "mul", "maxs", "maxu", "mins", "minu", "constant")),
        *("arith.index_cast", "arith.index_castui", "index.casts", "index.castu"),
        *("affine.apply", "affine.min", "affine.max"),
    }
)
_DIVISIONS = frozenset(
    f"arith.{name}" for name in ("divsi", "divui", "remsi", "remui", "ceildivsi", "ceildivui", "floordivsi")
)


@dataclass(frozen=True)
class Given:
    value: Value


@dataclass(frozen=True)
class Dim:
    buffer: Value
    axis: int


@dataclass(frozen=True)
class Computed:
    name: str
    operands: tuple[Term, ...]
    type: Type
    attributes: tuple[tuple[str, Attribute], ...] = ()

    def __hash__(self) -> int:
        return self._hash

    @functools.cached_property
    def _hash(self) -> int:
        return hash((self.name, self.operands, self.attributes))


Term = Given | Dim | Computed


def build(term: Term, builder: Builder, rename: Callable[[Value], Value] = lambda value: value) -> Value:
    @functools.cache
    def value_of(part: Term) -> Value:
        if isinstance(part, Given):
            return rename(part.value)
        if isinstance(part, Dim):
            return builder.dim(rename(part.buffer), part.axis)
        operands = [value_of(operand) for operand in part.operands]
        return builder.op(part.name, operands, [part.type], dict(part.attributes)).result

    return value_of(term)


def constant_of(value: Value) -> int | None:
    op = producer(value)
    if op is None or op.name not in ("arith.constant", "index.constant"):
        return None
    attribute = op.attributes["value"]
    return int(attribute.value) if isinstance(attribute, ir.IntegerAttr) else None


def _number(number: int) -> Term:
    index = ir.IndexType.get()
    return Computed("arith.constant", (), index, (("value", ir.IntegerAttr.get(index, number)),))


def _largest(terms: Sequence[Term]) -> Term:
    return functools.reduce(lambda a, b: Computed("arith.maxsi", (a, b), ir.IndexType.get()), terms)


class Sizes:
    """Terms that can be built just before `anchor`, or from the arguments alone if that is the first op."""

    def __init__(self, anchor: Op, incoming: dict[Value, list[Use]]) -> None:
        self._anchor, self._incoming = anchor, incoming
        self._terms: dict[Value, Term | None] = {}
        self._depth = 0

    def for_site(self, site: Op) -> tuple[list[Term], bool] | None:
        """Sizes for an allocation that stands in for `site`, and whether they are exact or only enough."""
        terms, exact = [], True
        for size in site.operands:
            term = self._term(size)
            if term is None:
                term, exact = self._bound(size), False
            if term is None:
                return None
            terms.append(self._guarded(term, site))
        return terms, exact

    def _guarded(self, size: Term, site: Op) -> Term:
        """On a path that does not reach the site, its size may be anything, even negative."""
        op = site
        while op.block != self._anchor.block and op.parent.name != "func.func":
            parent = op.parent
            guard = self._entered(parent)
            if guard is not None:
                skipped_when_true = parent.name == "scf.if" and op.block != parent.regions[0].blocks[0]
                sides = (_number(0), size) if skipped_when_true else (size, _number(0))
                size = Computed("arith.select", (guard, *sides), ir.IndexType.get())
            op = parent
        return size if isinstance(size, Dim) else _largest([size, _number(0)])

    def _entered(self, op: Op) -> Term | None:
        if op.name == "scf.if":
            return self._term(op.operands[0])
        if op.name != "scf.for":
            return None
        low, high = self._term(op.operands[0]), self._term(op.operands[1])
        if low is None or high is None:
            return None
        predicate = predicate_attribute("ult" if "unsignedCmp" in op.attributes else "slt")
        return Computed("arith.cmpi", (low, high), boolean(), tuple(predicate.items()))

    def _term(self, value: Value) -> Term | None:
        if value not in self._terms and self._depth < _DEEPEST_TERM:
            # A size that depends on itself changes from one iteration to the next.
            self._terms[value] = None
            self._depth += 1
            self._terms[value] = self._derive(value)
            self._depth -= 1
        return self._terms.get(value)

    def _derive(self, value: Value) -> Term | None:
        if (number := constant_of(value)) is not None and isinstance(value.type, ir.IndexType):
            return _number(number)
        if is_available(value, self._anchor):
            return Given(value)
        op = producer(value)
        if op is None:
            return None
        if op.name == "memref.dim":
            return next((terms[0] for terms in self._candidates(op) if len(terms) == 1), None)
        if op.name not in _SPECULATABLE and not (
            op.name in _DIVISIONS and (constant_of(op.operands[1]) or 0) > 0
        ):
            return None
        operands = [term for term in map(self._term, op.operands) if term is not None]
        if len(operands) < len(op.operands):
            return None
        return Computed(op.name, tuple(operands), value.type, tuple(attributes_of(op).items()))

    def _bound(self, size: Value) -> Term | None:
        op = producer(size)
        if op is not None and op.name == "memref.dim":
            return next((_largest(terms) for terms in self._candidates(op)), None)
        return None

    def _candidates(self, dim: Op) -> Iterator[list[Term]]:
        """Lists that hold every size that `dim` may give: from the nearest buffers, then from their sites."""
        if (axis := constant_of(dim.operands[1])) is not None:
            for nearest in (True, False):
                if terms := self._sizes_behind(dim.operands[0], axis, nearest):
                    yield terms

    def _sizes_behind(self, buffer: Value, axis: int, nearest: bool) -> list[Term] | None:
        terms: dict[Term, None] = {}
        seen: set[tuple[Value, int]] = set()
        pending = [(buffer, axis)]
        while pending:
            buffer, axis = place = pending.pop()
            if place in seen:
                continue
            seen.add(place)
            if not isinstance(buffer.type, ir.MemRefType):
                return None
            op, available = producer(buffer), is_available(buffer, self._anchor)
            name = "" if op is None or (nearest and available) else op.name
            if buffer.type.shape[axis] >= 0:
                terms[_number(buffer.type.shape[axis])] = None
            elif name in ("memref.cast", "bufferization.clone"):
                pending.append((producer(buffer).operands[0], axis))
            elif name == "memref.alloc":
                size = producer(buffer).operands[dynamic_axes(buffer.type).index(axis)]
                if (copied := _dim_read_by(size)) is not None:
                    pending.append(copied)
                elif (term := self._term(size)) is not None:
                    terms[term] = None
                else:
                    return None
            elif buffer in self._incoming and not (nearest and available):
                pending += ((use.value, axis) for use in self._incoming[buffer])
            elif available:
                terms[Dim(buffer, axis)] = None
            else:
                return None
        return list(terms)


def _dim_read_by(size: Value) -> tuple[Value, int] | None:
    if producer_name(size) != "memref.dim":
        return None
    buffer, axis = size.owner.operands
    number = constant_of(axis)
    return None if number is None else (buffer, number)
