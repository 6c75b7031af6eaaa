"""Vectors."""

from __future__ import annotations

from mlirguard import ops
from mlirguard.inputs.dialects.meanings import Indices, describe, index_operands
from mlirguard.inputs.sizes.demands import Demands, rule
from mlirguard.ir.affine import decode_map
from mlirguard.ir.bindings import Op
from mlirguard.model.scope import is_shaped


def _offsets(op: Op) -> Indices:
    base, *rest = op.operands
    return [(next(filter(is_shaped, rest)), base, base.type.rank - 1)]


describe("vector", moves=True, counts=index_operands)
describe("vector", "gather scatter", indices=_offsets, picks_by_contents=True)
describe("vector", "extract scalable.extract scan contract reduction multi_reduction", takes_apart=True)


@rule("vector.load", "vector.store", "vector.transfer_read", "vector.transfer_write")
def access(demands: Demands, op: Op) -> None:
    """Lanes that are neither masked nor allowed to overhang must lie inside."""
    facts = ops.facts(op.name)
    container, *indices = list(op.operands)[facts.indexed :]
    writes, shape = facts.role is ops.Role.STORE, demands.shape(container)
    widths = (op.operands[0] if writes else op.results[0]).type.shape
    lanes = dict(zip(reversed(range(len(shape))), reversed(widths), strict=False))
    if "permutation_map" in op.attributes:
        axes = decode_map(op.attributes["permutation_map"]).plain
        # Where the elements are vectors themselves, the last widths are theirs.
        flagged = zip(axes, op.attributes["in_bounds"], widths, strict=False)
        lanes = {axis: width if inside.value else 0 for axis, inside, width in flagged if axis is not None}
    for axis, (index, size) in enumerate(zip(demands.each(indices), shape, strict=False)):
        demands.inside(index, size, lanes.get(axis, 1))
    if writes:
        demands.forward(op.results, [container])
