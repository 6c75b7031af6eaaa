"""Moves the allocation of a buffer that outlives its block out to a block that it does not outlive.

In a loop, earlier buffers of the same site may still be in use when it runs again. It then gets one slot
more than there are values that may hold them, and takes a slot that none of them holds. No data is
copied, and values alias exactly when they did before.
"""

from __future__ import annotations

import functools
from collections.abc import Collection
from typing import NamedTuple

from mlirguard import ops
from mlirguard.flow.buffer_flow import FunctionFlow, ancestor_in, incoming_uses
from mlirguard.flow.buffer_ops import is_copying_site, is_view, viewed_by
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Attribute, Op, Type, Value, ir
from mlirguard.ir.editing import attributes_of
from mlirguard.ir.structure import block_of, body, operand_groups, terminator
from mlirguard.ops import Role

from .dominance import is_available, owner_of
from .placement import needed_by
from .sizes import Limits, Sizes, Term, build


class Slot(NamedTuple):
    """An allocation that is still to be made."""

    type: Type
    sizes: list[Term]
    attributes: dict[str, Attribute]
    location: ir.Location


class Hoist(NamedTuple):
    site: Op
    # The op before which the slots are allocated. None leaves that to the function's callers.
    anchor: Op | None
    slot: Slot
    # Whether the slot has the buffer's very sizes, or is only large enough.
    exact: bool
    holders: list[Value]


class Planner:
    def __init__(self, flow: FunctionFlow, limits: Limits, recursive: bool) -> None:
        self._flow, self._limits, self._recursive = flow, limits, recursive
        self._position = {op: number for number, op in enumerate(flow.ops)}
        self._incoming = incoming_uses(flow.ops)

    def plan(self, site: Op) -> Hoist | str | None:
        """How to hoist `site`, or why that cannot be done. None if it can stay."""
        anchor = self._anchor(site)
        if anchor is not None and anchor == site:
            return None
        if anchor is None and self._recursive:
            return "a recursive function returns it"
        if is_copying_site(site) or operand_groups(site)[1]:
            return "it outlives its block, and has a layout that cannot be allocated in advance"
        start = self._flow.ops[0] if anchor is None else anchor
        sizes, exact = Sizes(start, self._incoming, self._limits).for_site(site) or (None, False)
        if sizes is None or not (exact or site.result.type.layout.value.is_permutation):
            where = "the call" if anchor is None else f"the {anchor.name} that it outlives"
            return f"its size is not known before {where}"
        slot = Slot(site.result.type, sizes, attributes_of(site), site.location)
        return Hoist(site, anchor, slot, exact, self._holders(site))

    def _anchor(self, site: Op) -> Op | None:
        users = set(needed_by(self._flow, site.result))
        ends = [user for user in users if user == terminator(user.block) and not len(user.successors)]
        # The regions that it may be yielded or returned from, by their entry blocks.
        left = {end.block.region.blocks[0] for end in ends}
        op = site
        while op != self._flow.function:
            block = op.block
            if (first := block.region.blocks[0]) not in left:
                leaves = terminator(block) in users or any(ancestor_in(block, user) is None for user in users)
                return terminator(first) if leaves and block != first else op
            op = op.parent
        return None

    def _holders(self, site: Op) -> list[Value]:
        """The values that may hold an earlier buffer of `site`, and still be needed, when it runs."""
        aliases = [value for value in self._flow.aliases[site.result] if viewed_by(value) is None]
        return [value for value in aliases if is_available(value, site) and self._outlasts(value, site)]

    def _outlasts(self, value: Value, site: Op) -> bool:
        """Whether `value`, or a view of it, may be used after `site` has run."""
        horizon = op = site
        owner = owner_of(block_of(value))
        while True:
            parent = op.parent
            if len(op.block.region.blocks) > 1 and op.block != block_of(value):
                if parent == owner:
                    return True
                horizon = parent
            if parent == owner:
                break
            if ops.role(parent) is Role.LOOP:
                horizon = parent
            op = parent
        pending = [value]
        while pending:
            for user, position in self._flow.uses[pending.pop()]:
                if (
                    self._position[user] > self._position[horizon]
                    or ancestor_in(block_of(value), user) is None
                ):
                    return True
                if is_view(user) and not position:
                    pending.append(user.results[0])
        return False


def carry_out(function: Op, hoists: Collection[Hoist], limits: Limits) -> list[Slot]:
    """Returns the slots that the callers must pass, after the function's own arguments."""
    exported: list[Slot] = []
    replacements = []
    for hoist in hoists:
        slot, count = hoist.slot, len(hoist.holders) + 1
        if hoist.anchor is None:
            exported += [slot] * count
            slots: list[Value] = [body(function).add_argument(slot.type, slot.location) for _ in range(count)]
        else:
            with b.at(hoist.anchor, slot.location):
                sizes = [build(size) for size in slot.sizes]
                slots = [b.alloc(slot.type, sizes, **slot.attributes) for _ in range(count)]
        with b.at(hoist.site):
            buffer = _free_slot(slots, hoist.holders)
            if not hoist.exact:
                buffer = b.dense_view(buffer, slot.type, list(hoist.site.operands))
                limits.narrowed.add(buffer)
        replacements.append((hoist.site, buffer))
    # Last, because sizes may be read from other hoisted sites.
    for site, buffer in replacements:
        site.result.replace_all_uses_with(buffer)
        site.erase()
    return exported


def _free_slot(slots: list[Value], holders: list[Value]) -> Value:
    held = [b.address(holder) for holder in holders]
    chosen = slots[-1]
    for slot in reversed(slots[:-1]):
        address = b.address(slot)
        differences = [b.compare("ne", address, other) for other in held]
        unheld = functools.reduce(functools.partial(b.binary, "arith.andi"), differences)
        chosen = b.select(unheld, slot, chosen)
    return chosen
