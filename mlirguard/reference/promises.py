"""Checks what an op claims of the alignment of an address, and of the sizes of a view."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from mlirguard.reference.audit import FalseClaim
from mlirguard.reference.checks import claim, defined
from mlirguard.reference.memory import MemRef
from mlirguard.reference.program import Instruction, Semantics
from mlirguard.reference.steps import Function
from mlirguard.reference.values.partial import Datum, data_of


def require_aligned(op: Instruction, position: int, memref: MemRef, indices: Sequence[Datum] = ()) -> None:
    """`memref` is the operand at `position`."""
    alignment, buffer, audit = op.attribute("alignment"), memref.buffer, op.machine.audit
    element_bytes = op.operand_types[position].dtype.itemsize * math.prod(memref.vector)
    if 0 in memref.shape:
        return
    if audit is not None and buffer.owner == "argument":
        audit.trusts_the_caller |= alignment > element_bytes
        if not audit.knows_layouts:
            return
    steps = (defined(op, index) * stride for index, stride in zip(indices, memref.strides, strict=False))
    byte = memref.start + (memref.offset - buffer.first_element + sum(steps)) * element_bytes
    claims = f"claims an alignment of {alignment} bytes"
    where = f"byte {byte} of its buffer" if np.ndim(byte) == 0 else "an address that lacks it"
    claim(op, byte % alignment == 0, "misaligned", f"{claims} at {where}")
    if audit is not None and audit.heap_alignment is not None and buffer.owner not in ("argument", "tensor"):
        known = max(buffer.alignment, element_bytes, audit.heap_alignment if buffer.owner == "heap" else 1)
        claim(op, alignment <= known, "misaligned", f"{claims} in a buffer that is aligned to only {known}")


def checking_alignment(access: Semantics) -> Semantics:
    """The meaning of a load or a store that has an `alignment`."""

    def prepare(op: Instruction) -> Function:
        assert access.prepare is not None
        function, position = access.prepare(op), op.facts.indexed or 0

        def checked(*operands: Datum) -> Datum:
            result = function(*operands)
            memref, *rest = operands[position:]
            if type(memref) is MemRef:
                if (algebra := op.machine.algebra) is not None:
                    # All but the values, which come last in a masked access, make up the address.
                    types = op.operand_types[position + 1 :][: max(len(memref.shape), len(rest) - 1)]
                    rest[: len(types)] = (algebra.known(op, *each) for each in zip(rest, types, strict=False))
                indices, vectors = rest[: len(memref.shape)], rest[len(memref.shape) :]
                for start in _starts(indices, vectors):
                    require_aligned(op, position, memref, start)
            return result

        return checked

    return access._replace(prepare=prepare)


def _starts(indices: list[Datum], vectors: list[Datum]) -> list[list[Datum]]:
    """The indices that the claim is about. `vectors` are any offsets of lanes, the mask and the values."""
    if not vectors:
        return [indices]
    *offsets, mask, _ = map(data_of, vectors)
    if offsets and indices:
        return [[*indices[:-1], indices[-1] + offsets[0][mask].astype(np.int64)]]
    return [indices] if mask.any() else []


class _FalseView:
    """Stands for a view whose claim was false. It may be handed on, but not looked into."""

    def __init__(self, broken: FalseClaim) -> None:
        self._broken = broken

    def __getattr__(self, *_: object) -> NoReturn:
        raise self._broken

    __getitem__ = __setitem__ = __getattr__


def failing_when_used(view: Semantics) -> Semantics:
    """Views have no side effects, so a pass may hoist one to where its claim is false and nothing uses it."""

    def prepare(op: Instruction) -> Function:
        assert view.prepare is not None
        function = view.prepare(op)

        def deferred(*operands: Datum) -> Datum:
            try:
                return function(*operands)
            except FalseClaim as broken:
                if broken.kind == "misaligned":
                    raise
                return _FalseView(broken)

        return deferred

    return view._replace(prepare=prepare)
