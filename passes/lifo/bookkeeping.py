"""Erases what only served frees that are gone: ownership flags, address tests, `dealloc_helper` calls.

Nothing else is touched. The canonicalizer would do this too, but it also rewrites the code under test.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import field

from mlirguard import ops
from mlirguard.flow.buffer_flow import forwarded_to, incoming_uses
from mlirguard.flow.helper import calls_helper, helper_scratch
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Block, Op, Value, children, ir, walk
from mlirguard.ir.editing import rebuild_without
from mlirguard.ir.structure import Use, body, producer, terminator, uses_of
from mlirguard.ops import Role
from mlirguard.support.records import dataclass

from ..dialects import arith, memref, scf


def only_compares_address(op: Op) -> bool:
    """Whether `op` takes a buffer's address only to compare it, or to have `dealloc_helper` do so."""
    return ops.role(op) is Role.ADDRESS and all(
        user.name == arith.COMPARISON or (ops.role(user) is Role.STORE and _helper_of_access(user))
        for user, _ in uses_of(op.result)
    )


def _helper_of_access(op: Op) -> Op | None:
    position = ops.facts(op.name).indexed
    return None if position is None else _helper_call(op.operands[position])


def _helper_call(scratch: Value) -> Op | None:
    casts = (op for op, _ in uses_of(scratch) if op.name == memref.CAST)
    return next((call for cast in casts for call, _ in uses_of(cast.result) if calls_helper(call)), None)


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


def _erase_empty_branches(among: list[Op]) -> list[Value]:
    """Returns their conditions."""
    conditions = []
    for op in [op for op in reversed(among) if op.name == scf.IF or ops.facts(op.name).is_branch]:
        if op.name == scf.IF and not len(op.results):
            blocks = (block for region in op.regions for block in region.blocks)
            if all(len(block.operations) == 1 for block in blocks):
                conditions.append(op.operands[0])
                op.erase()
        elif (
            ops.role(op) is Role.TWO_WAY_BRANCH and len(op.operands) == 1 and (sides := _empty_side_first(op))
        ):
            conditions.append(op.operands[0])
            _skip(op, *sides)
    return conditions


def _empty_side_first(branch: Op) -> list[Block] | None:
    """The successors of `branch`, if one of them does nothing but lead from it to the other."""
    sides = list(branch.successors)
    for empty, join in (sides, sides[::-1]):
        first = empty.operations[0].operation
        if ops.role(first) is Role.JUMP and first.successors[0] == join and len(empty.predecessors) == 1:
            return [empty, join]
    return None


def _skip(branch: Op, empty: Block, join: Block) -> None:
    with b.at(branch):
        ir.Operation.create(terminator(empty).name, successors=[join])
        # The bindings erase a block only with the op that holds it.
        holder = ir.Operation.create("scf.execute_region", regions=1)
    empty.append_to(holder.regions[0])
    branch.erase()
    holder.erase()


def _dead_units(among: list[Op], suspects: list[Value]) -> list[_Unit]:
    incoming = incoming_uses(among)
    units: dict[Value, _Unit | None] = {}
    found: list[_Unit] = []
    pending = [*suspects, *(op.operands[0] for op in among if helper_scratch(op))]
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
    if op is not None and (op.name in arith.BOOKKEEPING or op.name in memref.BOOKKEEPING):
        return _Unit(list(op.results), _operands(op), [op])
    feeds = incoming.get(value)
    if not feeds or not all(_can_lose_an_operand(feed.op) for feed in feeds):
        return None
    return _Unit(forwarded_to(feeds[0]), feeds)


def _can_lose_an_operand(op: Op) -> bool:
    return ops.role(op) not in (Role.SWITCH, Role.REPACK) and not ops.facts(op.parent.name).is_masked


def _helper_around(op: Op) -> Op | None:
    call = _helper_call(op.operands[0]) if op.name == memref.CAST else None
    if ops.role(op) is Role.LOAD:
        call = _helper_of_access(op)
    return call if call is not None and helper_scratch(call) else None


def _helper_unit(call: Op) -> _Unit:
    sites = helper_scratch(call)
    users = [
        user
        for site in sites
        for user, _ in uses_of(site.result)
        if user.name in (memref.CAST, memref.FREE) or ops.role(user) in (Role.LOAD, Role.STORE)
    ]
    group = list(dict.fromkeys([call, *users, *sites]))
    return _Unit([v for op in group for v in op.results], [u for op in group for u in _operands(op)], group)


def _operands(op: Op) -> list[Use]:
    return [Use(op, position) for position in range(len(op.operands))]


def _erase(function: Op, dead: list[_Unit]) -> None:
    # Dead values feed each other round loops. Once a stand-in has taken their uses, any order will do.
    with b.at(next(children(body(function)))):
        stand_in = b.create("builtin.unrealized_conversion_cast", (), [b.type_("i1")])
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
            if isinstance(value, ir.BlockArgument):
                arguments.append(value)
            elif isinstance(value, ir.OpResult):
                results[value.owner.operation].add(value.result_number)
    for op in (op for unit in dead for op in unit.ops):
        op.erase()
    for argument in arguments:
        argument.owner.erase_argument(argument.arg_number)
    for op in {**operands, **results}:
        rebuild_without(op, operands.get(op, ()), results.get(op, ()))
    stand_in.erase()
