"""Works out a dynamic size at an earlier point than the one at which the program computes it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mlirguard.flow.buffer_flow import FunctionFlow, Use, callee_name, incoming_uses, producer, producer_name
from mlirguard.ir.bindings import Attribute, Op, Type, Value, ir

from ..building import SEGMENTS, Builder, attributes_of, boolean, dynamic_axes, predicate_attribute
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
# For the ops that take a buffer's dynamic sizes: which group of operands those are.
_SEGMENT_OF_SIZES = {"memref.alloc": 0, "memref.reinterpret_cast": 2, "memref.subview": 2}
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
# A size, or a buffer and one of its axes.
_Question = tuple[Value, int | None]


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


class Limits:
    """Which results of functions are nowhere larger than some of the arguments."""

    def __init__(self) -> None:
        # Views that hoisting made of slots that are only large enough.
        self.narrowed: set[Value] = set()
        self._arguments: dict[tuple[str, int], list[int]] = {}

    def of(self, value: Value) -> list[Value] | None:
        """Buffers of which one is at least as large as `value`, if a call returned that."""
        call = producer(value)
        if call is None or call.name != "func.call":
            return None
        numbers = self._arguments.get((callee_name(call), value.result_number))
        return None if numbers is None else [call.operands[number] for number in numbers]

    def learn(self, name: str, flow: FunctionFlow) -> None:
        incoming = incoming_uses(flow.ops)
        for position, returned in enumerate(zip(*(op.operands for op in flow.returns), strict=True)):
            seen, pending = set(), list(returned)
            while pending:
                if (value := pending.pop()) in seen:
                    continue
                seen.add(value)
                if value in incoming:
                    pending += (use.value for use in incoming[value])
                elif value in self.narrowed or producer_name(value) == "memref.cast":
                    pending.append(value.owner.operands[0])
                elif (limits := self.of(value)) is not None:
                    pending += limits
                elif value not in flow.arguments:
                    break
            else:
                self._arguments[name, position] = [
                    n for n, value in enumerate(flow.arguments) if value in seen
                ]


class Sizes:
    """Terms that can be built just before `anchor`, or from the arguments alone if that is the first op."""

    def __init__(self, anchor: Op, incoming: dict[Value, list[Use]], limits: Limits) -> None:
        self._anchor, self._incoming, self._limits = anchor, incoming, limits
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
            found = (self._possible(value, False, nearest) for nearest in (True, False))
            return next((terms[0] for terms in found if terms and len(terms) == 1), None)
        if op.name not in _SPECULATABLE and not (
            op.name in _DIVISIONS and (constant_of(op.operands[1]) or 0) > 0
        ):
            return None
        operands = [term for term in map(self._term, op.operands) if term is not None]
        if len(operands) < len(op.operands):
            return None
        return Computed(op.name, tuple(operands), value.type, tuple(attributes_of(op).items()))

    def _bound(self, size: Value) -> Term | None:
        terms = self._possible(size, True, nearest=True) or self._possible(size, True, nearest=False)
        return _largest(terms) if terms else None

    def _possible(self, size: Value, bounding: bool, nearest: bool) -> list[Term] | None:
        """Every term that `size` may equal or, if `bounding`, that it may at most equal.

        A buffer's size leads through yields and casts, to the `nearest` buffers at hand or to their sites.
        """
        terms: dict[Term, None] = {}
        seen: set[_Question] = set()
        pending: list[_Question] = [(size, None)]
        while pending:
            if (question := pending.pop()) in seen:
                continue
            seen.add(question)
            value, axis = question
            if axis is None:
                answer = self._follow_size(value, bounding, nearest)
            else:
                answer = self._follow_buffer(value, axis, nearest)
                if answer is None and bounding and (limits := self._limits.of(value)):
                    answer = [(limit, axis) for limit in limits]
            if answer is None:
                return None
            if isinstance(answer, list):
                pending += answer
            else:
                terms[answer] = None
        return list(terms)

    def _follow_size(self, size: Value, bounding: bool, nearest: bool) -> list[_Question] | Term | None:
        op = producer(size)
        if op is None or (nearest and is_available(size, self._anchor)):
            return self._term(size)
        if op.name == "memref.dim" and (axis := constant_of(op.operands[1])) is not None:
            return [(op.operands[0], axis)]
        if (term := self._term(size)) is not None or not bounding:
            return term
        if op.name in ("arith.select", "arith.maxsi"):
            return [(operand, None) for operand in list(op.operands)[-2:]]
        if op.name == "arith.minsi":
            return self._term(op.operands[0]) or self._term(op.operands[1])
        if op.name == "affine.min":
            results = op.attributes["map"].value.results
            return next((_number(r.value) for r in results if isinstance(r, ir.AffineConstantExpr)), None)
        return None

    def _follow_buffer(self, buffer: Value, axis: int, nearest: bool) -> list[_Question] | Term | None:
        type_, op = buffer.type, producer(buffer)
        if not isinstance(type_, ir.MemRefType) or not 0 <= axis < type_.rank:
            return None
        if type_.shape[axis] >= 0:
            return _number(type_.shape[axis])
        at_hand = Dim(buffer, axis) if is_available(buffer, self._anchor) else None
        if nearest and at_hand:
            return at_hand
        if buffer in self._incoming:
            return [(use.value, axis) for use in self._incoming[buffer]]
        if op is not None and op.name in ("memref.cast", "bufferization.clone"):
            return [(op.operands[0], axis)]
        if op is not None and op.name in _SEGMENT_OF_SIZES:
            segments, group = list(op.attributes[SEGMENTS]), _SEGMENT_OF_SIZES[op.name]
            if segments[group] == len(axes := dynamic_axes(type_)):
                return [(op.operands[sum(segments[:group]) + axes.index(axis)], None)]
        return at_hand
