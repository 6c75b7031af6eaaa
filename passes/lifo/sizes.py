"""Works out a dynamic size at an earlier point than the one at which the program computes it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from mlirguard import ops
from mlirguard.flow.buffer_flow import FunctionFlow, incoming_uses
from mlirguard.flow.buffer_ops import direct_callee, is_copying_site, is_realloc
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Attribute, Op, Type, Value, ir
from mlirguard.ir.editing import attributes_of
from mlirguard.ir.structure import Use, producer
from mlirguard.ops import Role
from mlirguard.support.records import dataclass

from ..dialects import arith, memref, scf
from .dominance import is_available

_DEEPEST_TERM = 24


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


def build(term: Term, rename: Callable[[Value], Value] = lambda value: value) -> Value:
    @functools.cache
    def value_of(part: Term) -> Value:
        if isinstance(part, Given):
            return rename(part.value)
        if isinstance(part, Dim):
            return b.dim(rename(part.buffer), part.axis)
        operands = [value_of(operand) for operand in part.operands]
        return b.value(part.name, operands, part.type, **dict(part.attributes))

    return value_of(term)


def _number(number: int) -> Term:
    index = ir.IndexType.get()
    return Computed("arith.constant", (), index, (("value", ir.IntegerAttr.get(index, number)),))


def _largest(terms: Sequence[Term]) -> Term:
    return functools.reduce(lambda *pair: Computed("arith.maxsi", pair, ir.IndexType.get()), terms)


class Limits:
    """Which results of functions are nowhere larger than some of the arguments."""

    def __init__(self) -> None:
        # Views that hoisting made of slots that are only large enough.
        self.narrowed: set[Value] = set()
        self._arguments: dict[tuple[str, int], list[int]] = {}

    def of(self, value: Value) -> list[Value] | None:
        """Buffers of which one is at least as large as `value`, if a call returned that."""
        call = producer(value)
        if call is None or not direct_callee(call):
            return None
        passed = self._arguments.get((direct_callee(call), ir.OpResult(value).result_number))
        return None if passed is None else [call.operands[number] for number in passed]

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
                elif (op := producer(value)) is not None and (
                    value in self.narrowed or op.name == memref.CAST
                ):
                    pending.append(op.operands[0])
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
        while op.block != self._anchor.block and ops.role(op.parent) is not Role.FUNCTION:
            parent = op.parent
            guard = self._entered(parent)
            if guard is not None:
                skipped_when_true = parent.name == scf.IF and op.block != parent.regions[0].blocks[0]
                sides = (_number(0), size) if skipped_when_true else (size, _number(0))
                size = Computed("arith.select", (guard, *sides), ir.IndexType.get())
            op = parent
        return size if isinstance(size, Dim) else _largest([size, _number(0)])

    def _entered(self, op: Op) -> Term | None:
        if op.name == scf.IF:
            return self._term(op.operands[0])
        if op.name != scf.FOR:
            return None
        low, high = self._term(op.operands[0]), self._term(op.operands[1])
        if low is None or high is None:
            return None
        predicate = b.predicate("ult" if "unsignedCmp" in op.attributes else "slt")
        return Computed(arith.COMPARISON, (low, high), b.type_("i1"), (("predicate", predicate),))

    def _term(self, value: Value) -> Term | None:
        if value not in self._terms and self._depth < _DEEPEST_TERM:
            # A size that depends on itself changes from one iteration to the next.
            self._terms[value] = None
            self._depth += 1
            self._terms[value] = self._derive(value)
            self._depth -= 1
        return self._terms.get(value)

    def _derive(self, value: Value) -> Term | None:
        if (number := arith.constant_of(value)) is not None and isinstance(value.type, ir.IndexType):
            return _number(number)
        if is_available(value, self._anchor):
            return Given(value)
        op = producer(value)
        if op is None:
            return None
        if op.name == memref.DIM:
            found = (self._possible(value, False, nearest) for nearest in (True, False))
            return next((terms[0] for terms in found if terms and len(terms) == 1), None)
        if not arith.can_speculate(op):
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
        if op.name == memref.DIM and (axis := arith.constant_of(op.operands[1])) is not None:
            return [(op.operands[0], axis)]
        if (term := self._term(size)) is not None or not bounding:
            return term
        if choices := arith.choices(op):
            return [(choice, None) for choice in choices]
        ceilings = (_number(c) if isinstance(c, int) else self._term(c) for c in arith.ceilings(op))
        return next(filter(None, ceilings), None)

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
        if op is not None and (op.name == memref.CAST or (is_copying_site(op) and not is_realloc(op))):
            return [(op.operands[0], axis)]
        if op is not None and (size := memref.stated_size(op, axis)) is not None:
            return [(size, None)]
        return at_hand
