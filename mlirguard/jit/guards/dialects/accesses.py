"""Checks of loads, stores, copies, and the views that claim a layout."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Op, Value, ir
from mlirguard.ir.layouts import dynamic_axes
from mlirguard.ir.structure import producer, uses_of
from mlirguard.jit.guards import calls, races
from mlirguard.jit.guards.dialects import linalg
from mlirguard.jit.guards.dialects.control import trap_if
from mlirguard.jit.guards.hoisting import surely_inside
from mlirguard.jit.guards.state import Guard, Guarding
from mlirguard.jit.memrefs import shape_of_memref
from mlirguard.ops import Role
from mlirguard.runtime import Access, Claim


def check_element(
    guarding: Guarding, op: Op, memref: Value, indices: Sequence[Value], access: Access
) -> None:
    def check() -> None:
        guarding.calls.checked(
            "check_element", guarding.site(op), [access, *calls.view_facts(memref), *indices]
        )

    inside = surely_inside(guarding, op, memref, access, indices)
    if inside is None:
        check()
    else:
        b.branch(inside, lambda: races.touch_element(guarding, op, memref, indices, access), check)


def _element(guarding: Guarding, op: Op) -> None:
    facts = ops.facts(op.name)
    memref, *indices = list(op.operands)[facts.indexed :]
    races.note_handshake(guarding, op)
    check_element(guarding, op, memref, indices, Access.WRITE if facts.writes(op) else Access.READ)


def _refuse_negative_sizes(guarding: Guarding, op: Op, memref: Value) -> None:
    """A loop would take no trip, but stock lowerings of a copy run on for ever, unless a size is 0."""
    # The sizes of an allocation were checked when it was made.
    if ops.role(producer(memref)) is Role.ALLOCATION or 0 in memref.type.shape:
        return
    if sizes := [b.dim(memref, axis) for axis in dynamic_axes(memref.type)]:
        least, nearest_zero = (
            functools.reduce(functools.partial(b.binary, name), sizes)
            for name in ("arith.minsi", "arith.minui")
        )
        is_wrong = b.binary("arith.andi", b.compare("slt", least, 0), b.compare("ne", nearest_zero, 0))
        trap_if(guarding, op, is_wrong, f"{op.name} is given a negative size")


def _copy(guarding: Guarding, op: Op) -> None:
    source, target = op.operands
    if isinstance(source.type, ir.MemRefType) and isinstance(target.type, ir.MemRefType):
        _refuse_negative_sizes(guarding, op, source)
        linalg.write_copy(guarding, op, source, target)
        guarding.replace(op)
        return
    for memref, access in ((source, Access.READ), (target, Access.WRITE)):
        guarding.calls.checked("check_view", guarding.site(op), [access, *calls.view_facts(memref)])


def _reshape(guarding: Guarding, op: Op) -> None:
    guarding.calls.checked("check_view", guarding.site(op), [Access.READ, *calls.view_facts(op.operands[1])])


def _layout_matters(view: Value) -> bool:
    return any(ops.role(use.op) not in (Role.FREE, Role.SHAPE_QUERY) for use in uses_of(view))


def _cast(guarding: Guarding, op: Op) -> None:
    source, target = op.operands[0], op.result.type
    if not isinstance(target, ir.MemRefType) or not _layout_matters(op.result):
        return
    claimed = shape_of_memref(target)
    claims = [claimed.offset, *claimed.sizes, *claimed.strides]
    if isinstance(source.type, ir.MemRefType):
        known = shape_of_memref(source.type)
        pairs = zip(claims, [known.offset, *known.sizes, *known.strides], strict=True)
        if all(claim in (None, fact) for claim, fact in pairs) and (known.dense or not claimed.dense):
            return
    facts = [*calls.view_facts(source), claimed.rank]
    for position, claim in enumerate(claims):
        if claimed.dense and position > claimed.rank:
            facts += [Claim.DENSE, 0]
        else:
            facts += [Claim.ANY, 0] if claim is None else [Claim.EXACTLY, claim]
    guarding.calls.checked("check_layout", guarding.site(op, type=target), facts)


def _collapse(guarding: Guarding, op: Op) -> None:
    source = op.operands[0]
    if shape_of_memref(source.type).dense or not op.result.type.rank or not _layout_matters(op.result):
        return
    groups = [number for number, group in enumerate(op.attributes["reassociation"]) for _ in group]
    site = guarding.site(op, type=op.result.type)
    guarding.calls.checked("check_collapse", site, [*calls.view_facts(source), *groups])


GUARDS: dict[str, Guard] = {
    "memref.load": _element,
    "memref.store": _element,
    "memref.atomic_rmw": _element,
    "memref.generic_atomic_rmw": _element,
    "memref.copy": _copy,
    "memref.reshape": _reshape,
    "memref.cast": _cast,
    "memref.collapse_shape": _collapse,
}
