"""The elements that an op may access, in the view that it is given and in each view behind that."""

from __future__ import annotations

from typing import NamedTuple

from mlirguard import ops
from mlirguard.ir.affine import decode_map
from mlirguard.ir.bindings import Op, Value, ir
from mlirguard.ir.formats import may_overlap
from mlirguard.ir.structure import numbers, operand_groups, producer
from mlirguard.jit.memrefs import shape_of_memref, subview_ranges
from mlirguard.jit.races.terms import Term, Terms
from mlirguard.ops import Role, View


class Elements(NamedTuple):
    indices: tuple[Term, ...]
    constraints: tuple[str, ...] = ()


class _Index(NamedTuple):
    term: Term
    # It is below the view's size. A vector that is said to be in bounds need not be.
    is_inside: bool = True
    # It counts the lanes of a vector, which may run over the end of a row into the next.
    may_spill: bool = False


def origin_of(memref: Value) -> Value:
    while (maker := producer(memref)) is not None and ops.role(maker) is Role.VIEW:
        memref = maker.operands[0]
    return memref


def footprints(terms: Terms, op: Op, position: int, is_argument: bool) -> dict[Value, Elements]:
    """By view, the nearest first. In each of them, different indices lead to different elements.

    `is_argument`: the buffer is one that mlirguard lays out.
    """
    view, found = op.operands[position], {}
    indices, constraints = _accessed(terms, op, position), list[str]()
    while indices is not None and isinstance(view.type, ir.MemRefType):
        found[view] = Elements(tuple(index.term for index in indices), tuple(constraints))
        maker = producer(view)
        kind = ops.facts(maker.name).view if maker is not None else None
        if maker is None or (kind in (None, View.PART) and maker.name != "memref.subview"):
            # No row follows the slowest dimension.
            first = int(view.type.rank == 1 or shape_of_memref(view.type).dense)
            is_sound = _is_one_to_one(view, is_argument and maker is None)
            return found if is_sound and not _spills(terms, view, indices, first) else {}
        if kind is View.PART:
            if _may_repeat(terms, maker):
                found.clear()
            indices = _in_source(terms, op, maker, indices, constraints)
        elif kind is View.RESHAPED:
            if _spills(terms, view, indices):
                return {}
            indices, constraints = _whole(terms, op, maker.operands[0]), []
        view = maker.operands[0]
    return {}


def _spills(terms: Terms, view: Value, indices: list[_Index], first_axis: int = 0) -> bool:
    pairs = list(zip(indices, view.type.shape, strict=True))[first_axis:]
    return any(index.may_spill and (size < 0 or terms.may_reach(index.term, size)) for index, size in pairs)


def _may_repeat(terms: Terms, subview: Op) -> bool:
    """With a stride of 0, all the indices of a dimension lead to one element."""
    _, sizes, strides = _ranges(terms, subview)
    pairs = zip(sizes, strides, strict=True)
    return any(size != 1 and (stride == 0 or not isinstance(stride, int)) for size, stride in pairs)


def _ranges(terms: Terms, subview: Op) -> list[list[Term]]:
    return [[n if isinstance(n, int) else terms.of(n) for n in each] for each in subview_ranges(subview)]


def _is_one_to_one(view: Value, is_argument: bool) -> bool:
    shape = shape_of_memref(view.type)
    if shape.dense or None in shape.strides:
        return shape.dense or is_argument
    return not may_overlap([size or 1 << 40 for size in shape.sizes], [s or 0 for s in shape.strides])


def _up_to(terms: Terms, op: Op, count: int, limit: Term | None = None) -> Term:
    assert op.parent is not None
    bounds = "@ >= 0" + f" and @ < {count}" * (count >= 0) + f" and @ < {limit}" * (limit is not None)
    return 0 if count == 1 else terms.variable(op.parent, bounds)


def _whole(terms: Terms, op: Op, view: Value) -> list[_Index]:
    return [_Index(_up_to(terms, op, size)) for size in view.type.shape]


def _accessed(terms: Terms, op: Op, position: int) -> list[_Index] | None:
    facts, view = ops.facts(op.name), op.operands[position]
    if not isinstance(view.type, ir.MemRefType) or op.name in ("vector.gather", "vector.scatter"):
        return None
    if facts.indexed != position:
        return _whole(terms, op, view)
    rest, rank = list(op.operands)[position + 1 :], view.type.rank
    if facts.has_affine_indices:
        starts = terms.through(op, decode_map(op.attributes["map"]), rest)
    else:
        starts = [terms.of(index) for index in rest[:rank]]
    indices = [_Index(start) for start in starts]
    moved = (op.results[0] if len(op.results) else op.operands[0 if position else len(op.operands) - 1]).type
    if moved == view.type.element_type:
        return indices
    if moved.scalable or moved.element_type != view.type.element_type or moved.rank > rank:
        return None
    axes: list[tuple[int | None, bool]] = [(axis, False) for axis in range(rank - moved.rank, rank)]
    limits: dict[int, Term] = {}
    if "permutation_map" in op.attributes:
        clipped = [not promise.value for promise in op.attributes["in_bounds"]]
        axes = list(zip(decode_map(op.attributes["permutation_map"]).plain, clipped, strict=True))
        # A transfer's mask has the memref's order of dimensions.
        masked = sorted(axis for axis, _ in axes if axis is not None)
        limits = dict(zip(masked, _mask_limits(terms, op), strict=False))
    for lanes, (axis, is_clipped) in zip(moved.shape, axes, strict=True):
        if axis is not None:
            term = terms.combine(op, "addi", starts[axis], _up_to(terms, op, lanes, limits.get(axis)))
            indices[axis] = _Index(term, is_clipped, may_spill=lanes > 1 and not is_clipped)
    return indices


def _mask_limits(terms: Terms, transfer: Op) -> list[Term]:
    """How many lanes its mask lets through along each dimension, where that is known."""
    around = transfer.parent
    masks = around.operands if around and around.name == "vector.mask" else operand_groups(transfer)[-1]
    maker = producer(masks[0]) if len(masks) else None
    if maker is None or maker.name not in ("vector.create_mask", "vector.constant_mask"):
        return []
    return [*map(terms.of, maker.operands), *numbers(maker, "mask_dim_sizes")]


def _in_source(
    terms: Terms, op: Op, subview: Op, indices: list[_Index], constraints: list[str]
) -> list[_Index]:
    kept, outer = list(zip(subview.result.type.shape, indices, strict=True)), []
    for static, offset, size, stride in zip(
        numbers(subview, "static_sizes"), *_ranges(terms, subview), strict=True
    ):
        index = kept.pop(0)[1] if kept and kept[0][0] == static else _Index(0)
        if index.is_inside and not isinstance(index.term, int):
            constraints.append(f"{index.term} < {size}")
        term = terms.combine(op, "addi", offset, terms.combine(op, "muli", index.term, stride))
        outer.append(_Index(term, False, index.may_spill and terms.may_reach(index.term, size)))
    return outer
