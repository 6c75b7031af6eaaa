"""Erases what only served frees that are gone: ownership flags, address tests, `dealloc_helper` calls.

Nothing else is touched. The canonicalizer would do this too, but it also rewrites the code under test.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from mlirguard.flow.buffer_flow import (
    HELPER,
    Use,
    callee_name,
    entry_block,
    forwarded_to,
    helper_scratch,
    incoming_uses,
    producer,
    producer_name,
    uses_of,
)
from mlirguard.ir.bindings import Block, Op, Value, ir, walk

from ..building import Builder, boolean, rebuild_without

_PURE = frozenset(
    {
        *("arith.andi", "arith.cmpi", "arith.constant", "arith.ori", "arith.select", "arith.xori"),
        *("memref.cast", "memref.extract_aligned_pointer_as_index", "memref.extract_strided_metadata"),
    }
)


def only_compares_address(op: Op) -> bool:
    """Whether `op` takes a buffer's address only to compare it, or to have `dealloc_helper` do so."""
    if op.name != "memref.extract_aligned_pointer_as_index":
        return False
    return all(
        user.name == "arith.cmpi" or (user.name == "memref.store" and _helper_call(user.operands[1]))
        for user, _ in uses_of(op.result)
    )


def _helper_call(scratch: Value) -> Op | None:
    for cast, _ in uses_of(scratch):
        if cast.name == "memref.cast":
            for call, _ in uses_of(cast.result):
                if call.name == "func.call" and callee_name(call).startswith(HELPER):
                    return call
    return None


@dataclass(eq=False)
class _Unit:
    """Values that stay or go together, the uses that feed them, and the ops that go with them."""

    values: list[Value]
    feeds: list[Use]
    ops: list[Op] = field(default_factory=list)
    live: bool = False


def prune(function: Op, suspects: Iterable[Value]) -> None:
    """Erase those of `suspects` that nothing needs, and in turn what only they needed."""
    suspects = list(suspects)
    while True:
        suspects += _erase_empty_branches(walk(function))
        if not suspects:
            return
        _erase(function, _dead_units(walk(function), suspects))
        suspects = []


def _erase_empty_branches(ops: list[Op]) -> list[Value]:
    """Returns their conditions."""
    conditions = []
    for op in [op for op in reversed(ops) if op.name in ("scf.if", "cf.cond_br")]:
        if op.name == "scf.if" and not len(op.results):
            blocks = (block for region in op.regions for block in region.blocks)
            if all(len(block.operations) == 1 for block in blocks):
                conditions.append(op.operands[0])
                op.erase()
        elif op.name == "cf.cond_br" and len(op.operands) == 1 and (sides := _empty_side_first(op)):
            conditions.append(op.operands[0])
            _skip(op, *sides)
    return conditions


def _empty_side_first(branch: Op) -> list[Block] | None:
    """The successors of `branch`, if one of them does nothing but lead from it to the other."""
    sides = list(branch.successors)
    for empty, join in (sides, sides[::-1]):
        first = empty.operations[0].operation
        if first.name == "cf.br" and first.successors[0] == join and len(empty.predecessors) == 1:
            return [empty, join]
    return None


def _skip(branch: Op, empty: Block, join: Block) -> None:
    builder = Builder(branch)
    builder.op("cf.br", successors=[join])
    # The bindings erase a block only with the op that holds it.
    holder = builder.op("scf.execute_region", regions=1)
    empty.append_to(holder.regions[0])
    branch.erase()
    holder.erase()


def _dead_units(ops: list[Op], suspects: list[Value]) -> list[_Unit]:
    incoming = incoming_uses(ops)
    units: dict[Value, _Unit | None] = {}
    found: list[_Unit] = []
    pending = [*suspects, *(op.operands[0] for op in ops if op.name == "func.call" and helper_scratch(op))]
    while pending:
        if (value := pending.pop()) not in units:
            unit = units[value] = _unit(value, incoming)
            if unit is not None:
                found.append(unit)
                units.update(dict.fromkeys(unit.values, unit))
                pending += (feed.value for feed in unit.feeds)
    feeds = {feed for unit in found for feed in unit.feeds}
    needed = [unit for unit in found if any(use not in feeds for v in unit.values for use in uses_of(v))]
    while needed:
        if not (unit := needed.pop()).live:
            unit.live = True
            needed += (source for feed in unit.feeds if (source := units[feed.value]) is not None)
    return [unit for unit in found if not unit.live]


def _unit(value: Value, incoming: dict[Value, list[Use]]) -> _Unit | None:
    op = producer(value)
    if op is not None and (call := _helper_around(op)) is not None:
        return _helper_unit(call)
    if op is not None and op.name in _PURE:
        return _Unit(list(op.results), _operands(op), [op])
    feeds = incoming.get(value)
    if not feeds or any(feed.op.name == "cf.switch" for feed in feeds):
        return None
    return _Unit(forwarded_to(feeds[0]), feeds)


def _helper_around(op: Op) -> Op | None:
    scratch = op.operands[0] if op.name in ("memref.load", "memref.cast") else None
    if scratch is None or producer_name(scratch) != "memref.alloc":
        return None
    call = _helper_call(scratch)
    return call if call is not None and helper_scratch(call) else None


def _helper_unit(call: Op) -> _Unit:
    sites = helper_scratch(call)
    known = ("memref.cast", "memref.dealloc", "memref.load", "memref.store")
    users = [user for site in sites for user, _ in uses_of(site.result) if user.name in known]
    ops = list(dict.fromkeys([call, *users, *sites]))
    return _Unit([v for op in ops for v in op.results], [use for op in ops for use in _operands(op)], ops)


def _operands(op: Op) -> list[Use]:
    return [Use(op, position) for position in range(len(op.operands))]


def _erase(function: Op, dead: list[_Unit]) -> None:
    # Dead values feed each other round loops. Once a stand-in has taken their uses, any order will do.
    builder = Builder(entry_block(function).operations[0])
    stand_in = builder.op("builtin.unrealized_conversion_cast", results=[boolean()])
    operands: dict[Op, set[int]] = defaultdict(set)
    results: dict[Op, set[int]] = defaultdict(set)
    arguments = []
    for unit in dead:
        for value in unit.values:
            value.replace_all_uses_with(stand_in.result)
        if unit.ops:
            continue
        for op, position in unit.feeds:
            operands[op].add(position)
        for value in unit.values:
            if isinstance(value.owner, ir.Block):
                arguments.append(value)
            else:
                results[producer(value)].add(value.result_number)
    for op in (op for unit in dead for op in unit.ops):
        op.erase()
    for argument in arguments:
        argument.owner.erase_argument(argument.arg_number)
    for op in {**operands, **results}:
        rebuild_without(op, operands.get(op, ()), results.get(op, ()))
    stand_in.erase()
