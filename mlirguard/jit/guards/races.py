"""Tells the runtime of the iterations, and of the accesses that it does not check itself."""

from __future__ import annotations

from collections.abc import Sequence

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir import structure
from mlirguard.ir.bindings import Op, Value, ir
from mlirguard.jit.guards import calls
from mlirguard.jit.guards.state import Guarding
from mlirguard.jit.races.watching import NOUN_MARK, is_atomic
from mlirguard.runtime import Access

_MOST_STEPS = 4


def watch_loop(guarding: Guarding, op: Op) -> None:
    if not guarding.watching.watches_loop(op):
        return
    body = structure.body(op)
    site = guarding.site(
        op, text=op.attributes[NOUN_MARK].value if NOUN_MARK in op.attributes else "iteration"
    )
    guarding.calls.checked("begin_loop", site, [False])
    with ir.InsertionPoint.at_block_begin(body):
        guarding.calls.checked("next_iteration", site, [len(body.arguments), *body.arguments])
    with ir.InsertionPoint.after(op):
        guarding.calls.plain("end_loop")


def touch_element(
    guarding: Guarding, op: Op, memref: Value, indices: Sequence[Value], access: Access
) -> None:
    """For an access that is sure to be inside its buffer."""
    if op not in guarding.watched:
        return
    rank, size, record, data, offset, *shape = calls.view_facts(memref)

    def word(fact: calls.Fact) -> Value:
        return calls.word(fact) if isinstance(fact, int) else calls.as_word(fact)

    element = word(offset)
    for index, stride in zip(indices, shape[rank:], strict=True):
        element = b.binary("arith.addi", element, b.binary("arith.muli", word(index), word(stride)))
    address = b.binary("arith.addi", calls.address_in(data), b.binary("arith.muli", element, word(size)))
    name = "touch_write" if access is Access.WRITE and not is_atomic(op) else "touch_read"
    guarding.calls.checked(name, guarding.site(op), fixed=[record, address, word(size)])


def note_handshake(guarding: Guarding, op: Op) -> None:
    """An atomic op whose result decides a branch may be how one thread learns that the others are done."""
    if op in guarding.watched and is_atomic(op) and any(map(_decides, op.results)):
        guarding.calls.plain("synchronize", [calls.word(0)])


def _decides(value: Value, steps: int = _MOST_STEPS) -> bool:
    users = [use.op for use in structure.uses_of(value)]
    return any(
        ops.role(user) in (ops.Role.CHOICE, ops.Role.TWO_WAY_BRANCH)
        or (steps and ops.role(user) is ops.Role.SCALAR and any(_decides(r, steps - 1) for r in user.results))
        for user in users
    )
