"""A function's integers, and the conditions of its blocks, as terms over the entry's arguments.

What is not followed is a free variable, so a condition that cannot hold shows that a block is dead. A value
in a loop is that of any one iteration.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

import z3

from mlirguard import ops
from mlirguard.ir.affine import decode_map
from mlirguard.ir.bindings import Block, Op, Value, children, ir
from mlirguard.ir.structure import body, producer, terminator
from mlirguard.model.blocks import OptionalBlock
from mlirguard.model.scope import Scope, constant_number, is_direct_call
from mlirguard.ops import Role, folding, scaling
from mlirguard.reach.dialects import scalars, sizes
from mlirguard.reach.dialects.scalars import width_of
from mlirguard.reach.dialects.sizes import Axis
from mlirguard.reach.edges import Edge, Edges
from mlirguard.reach.unknowns import Unknowns
from mlirguard.solver import integers
from mlirguard.solver.integers import Term, Truth

_MOST_FRAMES, _DEEPEST = 32, 80
# A loop whose bounds lie beyond this is not considered: the differences of its indices would wrap.
_FARTHEST_BOUND = 1 << 61

# An integer, or the size of an axis.
Quantity = Value | Axis


class Frame(NamedTuple):
    """The calls that lead to a function. Without `calls` it is the entry, or if `is_open`, called anyhow."""

    calls: tuple[Op, ...] = ()
    is_open: bool = False

    @property
    def caller(self) -> Frame:
        return self._replace(calls=self.calls[:-1])


class Encoding:
    def __init__(self, scope: Scope, unknowns: Unknowns) -> None:
        self._scope, self._unknowns = scope, unknowns
        self._known: dict[Hashable, Term] = {}
        self._depth = 0
        self._edges = functools.cache(Edges)

    def first_entry(self, optional: OptionalBlock) -> Truth:
        """Holds when the block is entered for the first time."""
        return z3.Or([self._first_entry(optional, frame) for frame in self._frames(optional.owner)])

    def demands(self) -> Iterator[Truth]:
        """What the ops that always run need of the arguments."""
        for op in children(body(self._scope.function)):
            if ops.role(op) is Role.ASSERT:
                yield self.term(op.operands[0], Frame()) == 1
            for one, other in sizes.equal_sizes(op):
                if one != other and any(value.type.is_dynamic_dim(axis) for value, axis in (one, other)):
                    yield self.term(one, Frame()) == self.term(other, Frame())

    def _remembered(
        self, key: Hashable, compute: Callable[[], Term | None], free: Callable[[], Term]
    ) -> Term:
        if key not in self._known:
            self._depth += 1
            found = compute() if self._depth < _DEEPEST else None
            self._depth -= 1
            self._known.setdefault(key, free() if found is None else found)
        return self._known[key]

    def _frames(self, op: Op, inner: tuple[Op, ...] = ()) -> list[Frame]:
        op = ops.function_around(op)
        calls = self._scope.callers[op]
        if op in inner or len(calls) > _MOST_FRAMES or len(inner) > 4 or not all(map(is_direct_call, calls)):
            return [Frame(is_open=True)]
        frames = [Frame()] * (op == self._scope.function)
        for call in calls:
            frames += [Frame((*f.calls, call), f.is_open) for f in self._frames(call, (*inner, op))]
        return frames if len(frames) <= _MOST_FRAMES else [Frame(is_open=True)]

    # ---- Values ----

    def term(self, quantity: Quantity, frame: Frame) -> Term:
        value, axis = quantity if isinstance(quantity, Axis) else (quantity, None)
        if axis is not None and not value.type.is_dynamic_dim(axis):
            return integers.constant(value.type.shape[axis], 64)
        compute = self._argument if producer(value) is None else self._result
        return self._remembered(
            (value, axis, frame), lambda: compute(value, axis, frame), lambda: self._free(value, axis)
        )

    def _free(self, value: Value, axis: int | None) -> Term:
        return (
            self._unknowns.fresh(width_of(value.type) or 64) if axis is None else self._unknowns.fresh_size()
        )

    def _like(self, value: Value, axis: int | None, frame: Frame) -> Term:
        return self.term(value if axis is None else Axis(value, axis), frame)

    def _result(self, value: Value, axis: int | None, frame: Frame) -> Term | None:
        op, term = producer(value), functools.partial(self.term, frame=frame)
        assert op is not None
        role, number = ops.role(op), list(op.results).index(value)
        if role is Role.SELECT and width_of(op.operands[0].type):
            return z3.If(
                term(op.operands[0]) == 1, *(self._like(op.operands[n], axis, frame) for n in (1, 2))
            )
        if role is Role.CHOICE:
            ends = [terminator(region.blocks[0]) for region in op.regions]
            options = [(self._enters(op, n, frame), end.operands[number]) for n, end in enumerate(ends)]
            return self._chosen(options, axis, frame)
        if is_direct_call(op) and (callee := self._scope.callee(op)) and op not in frame.calls:
            end, inside = terminator(body(callee)), frame._replace(calls=(*frame.calls, op))
            return self._like(end.operands[number], axis, inside) if ops.role(end) is Role.RETURN else None
        if axis is not None:
            factors = sizes.factors_of_size(op, number, axis)
            return None if factors is None else scalars.folded("muli", list(map(term, factors)))
        if (asked := sizes.size_asked_for(op, number)) is not None:
            return term(asked)
        if not (width := width_of(value.type)):
            return None
        if scaling.gives_vscale(op):
            vscale = self._remembered(("vscale", width), lambda: None, lambda: self._free(value, None))
            self._unknowns.facts.append(z3.Or([vscale == each for each in scaling.VSCALES]))
            return vscale
        if role is Role.LOAD and (position := self._argument_behind(op, frame)) is not None:
            indices = list(map(term, list(op.operands)[1:]))
            if ops.facts(op.name).has_affine_indices:
                indices = scalars.mapped(decode_map(op.attributes["map"]), indices)
            return self._unknowns.element(position, indices, width)
        return scalars.computed(op, width, term)

    def _argument_behind(self, load: Op, frame: Frame) -> int | None:
        arguments = self._scope.arguments
        is_direct = frame == Frame() and ops.facts(load.name).indexed == 0 and load.operands[0] in arguments
        return arguments.index(load.operands[0]) if is_direct else None

    def _chosen(self, options: list[tuple[Truth, Value]], axis: int | None, frame: Frame) -> Term:
        chosen = self._like(options[-1][1], axis, frame)
        for condition, value in options[:-1]:
            chosen = z3.If(condition, self._like(value, axis, frame), chosen)
        return chosen

    def _argument(self, value: Value, axis: int | None, frame: Frame) -> Term | None:
        assert isinstance(value, ir.BlockArgument)
        block, position = value.owner, value.arg_number
        owner, first = block.owner.operation, block.region.blocks[0]
        if block != first:
            return self._merged(value, axis, frame) if self._edges(first).are_reducible else None
        if ops.role(owner) is Role.FUNCTION:
            if frame.calls:
                return self._like(frame.calls[-1].operands[position], axis, frame.caller)
            if frame.is_open:
                return None
            width = width_of(value.type) or 64
            return (
                self._unknowns.scalar(position, width)
                if axis is None
                else self._unknowns.size(position, axis)
            )
        starts = {target: owner.operands[n] for n, target in ops.handed_on(owner)}
        if value in starts:
            return self._varying(value, axis, self._like(starts[value], axis, frame), frame)
        if ops.role(owner) is Role.LOOP and block != body(owner):
            test = terminator(body(owner))
            return self._like(test.operands[1 + position], axis, frame)
        return None

    def _merged(self, value: ir.BlockArgument, axis: int | None, frame: Frame) -> Term | None:
        edges, position = self._edges(value.owner.region.blocks[0]), value.arg_number
        options = [(self._takes(edge, frame), edge.handed[position]) for edge in edges.forward[value.owner]]
        if not options:
            return None
        start, again = self._chosen(options, axis, frame), edges.backward[value.owner]
        if all(edge.handed[position] == value for edge in again):
            return start
        term = self._varying(value, axis, start, frame)
        steps = {_step(value, edge.handed[position]) for edge in again}
        if len(steps) == 1 and (step := steps.pop()) > 0 and term.size() == 64:
            self._unknowns.facts.append(_counts_from(term, start, integers.constant(step, 64), "sge"))
        return term

    def _varying(self, value: Value, axis: int | None, start: Term, frame: Frame) -> Term:
        term = self._free(value, axis)
        self._unknowns.wishes.append(term == start)
        self._known.setdefault(("starts", value.owner, frame), []).append((term, start))
        return term

    # ---- Conditions ----

    def _first_entry(self, optional: OptionalBlock, frame: Frame) -> Truth:
        """If a loop goes round only by way of the block, it gets there first in its first iteration."""
        owner, region, block, is_successor = optional
        if not is_successor:
            enters = self._enters(owner, region, frame)
            is_while = ops.role(owner) is Role.LOOP and region > 0
            enters = self._at_start(enters, body(owner), frame) if is_while else enters
            return z3.And(self._reaches(owner.block, frame), enters)
        assert block is not None
        edges = self._edges(body(owner, region))
        if not edges.are_reducible:
            return z3.BoolVal(True)
        ways = []
        for edge in edges.forward[block]:
            way, header = self._takes(edge, frame), edge.branch.block
            ways.append(self._at_start(way, header, frame) if edges.guards(block, header) else way)
        return z3.Or(ways)

    def _at_start(self, condition: Truth, header: Block, frame: Frame) -> Truth:
        return z3.substitute(condition, *self._known.get(("starts", header, frame), ()))

    def _reaches(self, block: Block, frame: Frame) -> Truth:
        def compute() -> Truth | None:
            owner, first = block.owner.operation, block.region.blocks[0]
            if block != first:
                edges = self._edges(first)
                return (
                    z3.Or([self._takes(e, frame) for e in edges.forward[block]])
                    if edges.are_reducible
                    else None
                )
            if ops.role(owner) is Role.FUNCTION:
                return self._reaches(frame.calls[-1].block, frame.caller) if frame.calls else None
            region = list(owner.regions).index(block.region)
            return z3.And(self._reaches(owner.block, frame), self._enters(owner, region, frame))

        return self._remembered((block, frame), compute, self._maybe)

    def _maybe(self) -> Truth:
        return self._unknowns.fresh(1) == 1

    def _takes(self, edge: Edge, frame: Frame) -> Truth:
        return z3.And(self._reaches(edge.branch.block, frame), self._enters(*edge, frame))

    def _enters(self, op: Op, choice: int, frame: Frame) -> Truth:
        """Holds when `op`, once it runs, takes this region or successor."""
        facts, term = ops.facts(op.name), functools.partial(self.term, frame=frame)
        if facts.ranges is not None:
            spans = zip(facts.ranges(op), body(op).arguments, strict=False)
            return z3.And([self._within(op, span, term(counter), frame) for span, counter in spans])
        if facts.role is Role.LOOP and choice:
            return term(terminator(body(op)).operands[0]) == 1
        chooses = scalars.chooses(op, choice, term)
        is_choice = facts.role in (Role.CHOICE, Role.SWITCH, Role.TWO_WAY_BRANCH)
        return chooses if chooses is not None else self._maybe() if is_choice else z3.BoolVal(True)

    def _within(self, loop: Op, span: ops.Range, counter: Term, frame: Frame) -> Truth:
        def bound(each: ops.Bound, name: str) -> Term:
            operands = [self.term(loop.operands[position], frame) for position in each.positions]
            return scalars.folded(name, scalars.mapped(each.map, operands))

        lower, upper, sign = (
            bound(span.lower, "maxsi"),
            bound(span.upper, "minsi"),
            "s" if span.signed else "u",
        )
        holds = [
            _counts_from(counter, lower, bound(span.step, "maxsi"), f"{sign}ge"),
            integers.compare(f"{sign}lt", counter, upper),
        ]
        if counter.size() == 64 and span.signed:
            holds += [lower > -_FARTHEST_BOUND, upper < _FARTHEST_BOUND]
        return z3.And(holds)


def _counts_from(counter: Term, start: Term, step: Term, at_least: str) -> Truth:
    holds = integers.compare(at_least, counter, start)
    return z3.And(holds, z3.URem(counter - start, step) == 0) if z3.is_bv_value(z3.simplify(step)) else holds


def _step(counter: Value, following: Value) -> int:
    """The constant that is added to `counter`, or 0."""
    op = producer(following)
    is_sum = op is not None and folding.BINARY_OPS.get(op.name) == "addi" and op.operands[0] == counter
    return int(constant_number(op.operands[1]) or 0) if op is not None and is_sum else 0
