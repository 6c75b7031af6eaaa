"""Puts the allocations and frees of buffers that stay inside their block, or their region, in stack order."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from mlirguard import ops
from mlirguard.flow.buffer_flow import FunctionFlow, ancestor_in, forwarded_to
from mlirguard.flow.buffer_ops import is_bare_site, is_copying_site, is_view
from mlirguard.flow.footprint import byte_size
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Block, Op, Value, children
from mlirguard.ir.locations import describe
from mlirguard.ir.structure import Use, producer, terminator, uses_of
from mlirguard.ops import Role

from ..dialects import arith, memref
from .nesting import Demand, nest

# A dynamic size is taken for this, to weigh its buffer against the others.
_GUESSED_SIZE = 64


class CannotFollow(Exception):
    """The repair does not know what an op does with a buffer."""

    def __init__(self, op: Op) -> None:
        super().__init__(describe(op))


def lets_escape(use: Use) -> bool:
    """Whether the buffer can be reached afterwards by something that is not one of its aliases."""
    op, facts = use.op, ops.facts(use.op.name)
    if facts.role is Role.ADDRESS:
        return any(user.name != arith.COMPARISON for user, _ in uses_of(op.result))
    if facts.role is Role.STORE:
        return use.position not in facts.writes(op)
    return facts.role in (Role.VIEW, Role.REPACK) and not is_view(op) and not forwarded_to(use)


def needed_by(flow: FunctionFlow, buffer: Value) -> Iterator[Op]:
    """The ops at which `buffer` must exist. Two addresses tell buffers apart only while both do."""
    for op, _ in flow.uses_behind(buffer):
        if op.name != memref.FREE:
            yield op
        if ops.role(op) is Role.ADDRESS:
            yield from (user for user, _ in uses_of(op.result))


def place(flow: FunctionFlow, frees: Mapping[Op, Op | None]) -> int:
    """Order the sites that `frees` maps to their free, or to None for a new one. Counts the frees moved."""
    by_block: dict[Block, dict[Op, Op | None]] = defaultdict(dict)
    for site in flow.sites:
        if site in frees:
            by_block[site.block][site] = frees[site]
    # All plans come first, because carrying one out erases ops that `flow` knows. A region's entry block
    # comes last, so that what it leaves to the exits is freed after the exits' own buffers.
    plans = [_Plan(flow, block, sites) for block, sites in by_block.items()]
    return sum(plan.carry_out() for plan in reversed(plans))


class _Move(NamedTuple):
    step: int
    site: Op
    frees: bool


class _Plan:
    """The steps of a block are its ops, apart from the allocations and frees that are to be placed."""

    def __init__(self, flow: FunctionFlow, block: Block, frees: dict[Op, Op | None]) -> None:
        self._block, self._frees = block, frees
        sites_of = {free: site for site, free in frees.items() if free is not None}
        self._steps: list[Op] = []
        self._present: list[_Move] = []
        for op in children(block):
            if op in frees or op in sites_of:
                self._present.append(_Move(len(self._steps), sites_of.get(op, op), op in sites_of))
            # A clone is a step too: it reads its source.
            if op not in sites_of and (op not in frees or is_copying_site(op)):
                self._steps.append(op)
        self._step_of: dict[Op | None, int] = {op: step for step, op in enumerate(self._steps)}
        self._wanted = self._choose(flow)

    def _choose(self, flow: FunctionFlow) -> list[_Move]:
        demands: dict[Op, Demand] = {}
        unused: list[_Move] = []
        for move in self._present:
            if move.frees:
                continue
            if (demand := self._demand(flow, move.site, move.step)) is None:
                unused += [move, _Move(move.step, move.site, True)]
            else:
                demands[move.site] = demand
        sites = list(demands)
        moves = [
            _Move(half // 2, sites[buffer], frees) for half, buffer, frees in nest(list(demands.values()))
        ]
        return sorted(unused + moves, key=lambda move: move.step)

    def _demand(self, flow: FunctionFlow, site: Op, step: int) -> Demand | None:
        """In half steps, since a clone allocates after all that is put before it."""
        end = len(self._steps) - 1
        steps = [self._step_holding(op) for op in needed_by(flow, site.result)]
        if end in steps and not len(self._steps[end].successors):
            raise CannotFollow(self._steps[end])
        if steps and any(lets_escape(use) for use in flow.uses_behind(site.result)):
            steps.append(end - 1)
        size = byte_size(site.result.type, _GUESSED_SIZE) or _GUESSED_SIZE
        if is_copying_site(site):
            return Demand(2 * step + 1, 2 * max([step, *steps]) + 1, size, 2 * step + 1)
        if not steps:
            return None
        known = [self._step_of.get(producer(operand), -1) for operand in site.operands]
        return Demand(2 * min(steps), 2 * max(steps) + 1, size, 2 * max(known, default=-1) + 2)

    def _step_holding(self, op: Op) -> int:
        """A use in a later block counts as one by the terminator."""
        step = self._step_of.get(op)
        if step is None:
            step = self._step_of.get(ancestor_in(self._block, op), len(self._steps) - 1)
        return step

    @functools.cached_property
    def _exits(self) -> list[Op]:
        """The terminators that leave the block's region."""
        return [op for op in map(terminator, self._block.region.blocks) if not len(op.successors)]

    def carry_out(self) -> int:
        if self._wanted == self._present:
            return 0
        before, after = _places(self._present), _places(self._wanted)
        moved = sum(after[site] != place for site, place in before.items())
        for move in self._wanted:
            free = self._frees[move.site]
            if not move.frees:
                if is_bare_site(move.site):
                    move.site.move_before(self._steps[move.step])
            elif move.step < len(self._steps) and free is not None:
                free.move_before(self._steps[move.step])
            else:
                for anchor in self._exits if move.step == len(self._steps) else [self._steps[move.step]]:
                    with b.at(anchor):
                        b.create(memref.FREE, [move.site.result])
                if free is not None:
                    free.erase()
        return moved


def _places(moves: list[_Move]) -> dict[Op, tuple[int, int]]:
    """By site, the step before which it is freed, and how many frees go first there."""
    places: dict[Op, tuple[int, int]] = {}
    count: dict[int, int] = defaultdict(int)
    for move in moves:
        if move.frees:
            places[move.site] = move.step, count[move.step]
            count[move.step] += 1
    return places
