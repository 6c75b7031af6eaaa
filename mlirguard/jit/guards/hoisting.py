"""Takes checks out of hot loops: one question about a whole view, then comparisons that LLVM can prove.

Nothing here reports a fault. An access that these conditions do not clear gets its full check instead.
"""

from __future__ import annotations

from collections.abc import Sequence

from mlirguard import ops, runtime
from mlirguard.ir import builder as b
from mlirguard.ir import structure
from mlirguard.ir.bindings import Op, Value, ir
from mlirguard.ir.structure import block_of
from mlirguard.jit.guards import calls, kernels
from mlirguard.jit.guards.state import Guarding
from mlirguard.jit.guards.structured import read_structured
from mlirguard.jit.memrefs import subview_ranges
from mlirguard.ops import Role
from mlirguard.runtime import Access


def surely_inside(
    guarding: Guarding,
    op: Op,
    memref: Value,
    access: Access,
    indices: Sequence[Value],
    extents: Sequence[int] = (),
) -> Value | None:
    """A condition under which the access needs no check; None where the code is not worth one.

    `extents` are the elements accessed along the last dimensions.
    """
    holds = _is_sound(guarding, op, memref, access)
    if holds is None:
        return None
    counts = [1] * (len(indices) - len(extents)) + list(extents)
    for position, count, size in zip(indices, counts, b.sizes_of(memref), strict=True):
        holds = _both(holds, b.compare("ult", position, size))
        if count > 1:
            holds = _both(holds, b.compare("ult", b.binary("arith.addi", position, count - 1), size))
    return holds


def _both(left: Value, right: Value) -> Value:
    return b.binary("arith.andi", left, right)


def _is_sound(guarding: Guarding, op: Op, memref: Value, access: Access) -> Value | None:
    """Whether every element of the view may be accessed when `op` runs."""
    loop = _outermost_loop(guarding, op, memref)
    if loop is not None:
        return _ask(guarding, op, memref, access, loop)
    maker = structure.producer(memref)
    if guarding.is_hot and maker is not None and maker.name == "memref.subview":
        whole = _is_sound(guarding, op, maker.operands[0], access)
        if whole is not None:
            return _both(whole, _lies_within_source(maker))
    if guarding.is_hot and guarding.has_branches:
        return _is_still_sound(guarding, op, memref, access)
    return None


def _outermost_loop(guarding: Guarding, op: Op, memref: Value) -> Op | None:
    """The outermost hot loop around `op` that neither makes the view nor can free anything."""
    home = block_of(memref).owner.operation
    found, parent = None, op.parent
    while parent != home and parent not in guarding.around_frees:
        if (guarding.is_hot and ops.role(parent) is Role.LOOP) or _is_long(guarding, parent):
            found = parent
        parent = parent.parent
    return found


def _is_long(guarding: Guarding, op: Op) -> bool:
    return ops.role(op) is Role.STRUCTURED and kernels.is_worth_optimising(
        read_structured(op), guarding.eager
    )


def _ask(guarding: Guarding, op: Op, memref: Value, access: Access, before: Op) -> Value:
    key = (memref, before, int(access))
    if key not in guarding.sound_views:
        with ir.InsertionPoint(before):
            answer = guarding.calls.checked(
                "view_is_sound", guarding.site(op), [access, *calls.view_facts(memref)]
            )
            guarding.sound_views[key] = b.value("arith.trunci", [answer], b.type_("i1"))
    return guarding.sound_views[key]


def _is_still_sound(guarding: Guarding, op: Op, memref: Value, access: Access) -> Value | None:
    """Loops made of branches have no "before". Bounds never change, so ask at the view's birth, and later
    look only at whether its buffer lives.
    """
    born = block_of(memref)
    if born == op.block:
        return None
    user = op
    while user.block != born and ops.role(user.parent) is not Role.FUNCTION:
        user = user.parent
    sound = _ask(guarding, op, memref, access, user if user.block == born else structure.terminator(born))
    flag = b.binary(
        "arith.addi", calls.address_in(calls.record_of(memref)), calls.word(runtime.Buffer.live.offset)
    )
    # Only a sound view is known to have a record.
    place = b.select(
        sound, b.value("llvm.inttoptr", [flag], b.type_("!llvm.ptr")), calls.slot(runtime.Slot.DATA)
    )
    return _both(
        sound, b.value("arith.trunci", [b.value("llvm.load", [place], b.type_("i8"))], b.type_("i1"))
    )


def _lies_within_source(subview: Op) -> Value:
    holds, limits = b.constant(1, "i1"), b.sizes_of(subview.operands[0])
    for offset, size, stride, limit in zip(*subview_ranges(subview), limits, strict=True):
        steps = b.binary("arith.subi", size, 1)
        last = b.binary("arith.addi", offset, b.times(steps, stride))
        # Bounding the factors too keeps their product from wrapping.
        for number in (offset, steps, b.binary("arith.subi", stride, 1), last):
            holds = _both(holds, b.compare("ult", number, limit))
    return holds
