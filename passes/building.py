"""Builds and rebuilds ops, without the dialects' Python modules, which are slow to import."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from mlirguard.ir.bindings import Attribute, Op, Type, Value, ir

SEGMENTS = "operandSegmentSizes"
_PREDICATES = {"eq": 0, "ne": 1, "slt": 2, "ult": 6}


class Builder:
    """Inserts ops before `anchor`, at the anchor's location unless another is given."""

    def __init__(self, anchor: Op, location: Any = None) -> None:
        self._point = ir.InsertionPoint(anchor)
        self._location = anchor.location if location is None else location

    def op(
        self,
        name: str,
        operands: Sequence[Value] = (),
        results: Sequence[Type] = (),
        attributes: Mapping[str, Attribute] | None = None,
        **more: Any,
    ) -> Op:
        return ir.Operation.create(
            name,
            results=list(results),
            operands=list(operands),
            attributes=dict(attributes or {}),
            loc=self._location,
            ip=self._point,
            **more,
        ).operation

    def constant(self, number: int, type_: Type | None = None) -> Value:
        """An integer; an index by default."""
        type_ = ir.IndexType.get() if type_ is None else type_
        return self.op("arith.constant", (), [type_], {"value": ir.IntegerAttr.get(type_, number)}).result

    def arith(self, name: str, *operands: Value) -> Value:
        """An op of arith whose result has the type of its last operand."""
        return self.op(f"arith.{name}", operands, [operands[-1].type]).result

    def compare(self, predicate: str, left: Value, right: Value) -> Value:
        return self.op("arith.cmpi", [left, right], [boolean()], predicate_attribute(predicate)).result

    def address(self, buffer: Value) -> Value:
        return self.op("memref.extract_aligned_pointer_as_index", [buffer], [ir.IndexType.get()]).result

    def dim(self, buffer: Value, axis: int) -> Value:
        return self.op("memref.dim", [buffer, self.constant(axis)], [ir.IndexType.get()]).result

    def alloc(
        self, type_: Type, sizes: Sequence[Value], attributes: Mapping[str, Attribute] | None = None
    ) -> Op:
        segments = {SEGMENTS: ir.DenseI32ArrayAttr.get([len(sizes), 0])}
        return self.op("memref.alloc", sizes, [type_], {**segments, **(attributes or {})})

    def cast(self, buffer: Value, type_: Type) -> Value:
        return buffer if buffer.type == type_ else self.op("memref.cast", [buffer], [type_]).result

    def dense_view(self, buffer: Value, type_: Type, sizes: Sequence[Value]) -> Value:
        """The start of `buffer` as a contiguous `type_`, whose dynamic sizes are `sizes`."""
        dynamic = ir.ShapedType.get_dynamic_size()
        given = dict(zip(dynamic_axes(type_), sizes, strict=True))
        strides, _ = type_.get_strides_and_offset()
        computed: list[Value] = []
        stride = None
        for axis in range(type_.rank - 1, 0, -1):
            if strides[axis - 1] == dynamic:
                inner = self.constant(strides[axis]) if stride is None else stride
                size = given[axis] if axis in given else self.constant(type_.shape[axis])
                stride = self.arith("muli", inner, size)
                computed.insert(0, stride)
        attributes = {
            SEGMENTS: ir.DenseI32ArrayAttr.get([1, 0, len(sizes), len(computed)]),
            "static_offsets": ir.DenseI64ArrayAttr.get([0]),
            "static_sizes": ir.DenseI64ArrayAttr.get(list(type_.shape)),
            "static_strides": ir.DenseI64ArrayAttr.get(list(strides)),
        }
        return self.op("memref.reinterpret_cast", [buffer, *sizes, *computed], [type_], attributes).result


def boolean() -> Type:
    return ir.IntegerType.get_signless(1)


def predicate_attribute(predicate: str) -> dict[str, Attribute]:
    return {"predicate": ir.IntegerAttr.get(ir.IntegerType.get_signless(64), _PREDICATES[predicate])}


def attributes_of(op: Op) -> dict[str, Attribute]:
    return {name: op.attributes[name] for name in op.attributes}


def dynamic_axes(type_: Type) -> list[int]:
    return [axis for axis, size in enumerate(type_.shape) if size < 0]


def contiguous(type_: Type) -> Type | None:
    """The type with the default layout that casts to `type_`, if there is one."""
    if not isinstance(type_, ir.MemRefType):
        return None
    plain = ir.MemRefType.get(type_.shape, type_.element_type, memory_space=type_.memory_space)
    if plain == type_:
        return plain
    if not isinstance(type_.layout, ir.StridedLayoutAttr):
        return None
    (strides, offset), (wanted, _) = type_.get_strides_and_offset(), plain.get_strides_and_offset()
    dynamic = ir.ShapedType.get_dynamic_stride_or_offset()
    pairs = zip([*strides, offset], [*wanted, 0], strict=True)
    return plain if all(stated in (dynamic, actual) for stated, actual in pairs) else None


def rebuild_without(op: Op, operands: Collection[int] = (), results: Collection[int] = ()) -> Op:
    """Replace `op` by one that lacks some operands and some unused results. It takes over the regions."""
    attributes = attributes_of(op)
    if SEGMENTS in attributes:
        sizes, start = [], 0
        for size in attributes[SEGMENTS]:
            sizes.append(sum(position not in operands for position in range(start, start + size)))
            start += size
        attributes[SEGMENTS] = ir.DenseI32ArrayAttr.get(sizes)
    kept = [result for position, result in enumerate(op.results) if position not in results]
    rebuilt = Builder(op).op(
        op.name,
        [operand for position, operand in enumerate(op.operands) if position not in operands],
        [result.type for result in kept],
        attributes,
        successors=list(op.successors),
        regions=len(op.regions),
    )
    for old, new in zip(op.regions, rebuilt.regions, strict=True):
        for block in list(old.blocks):
            block.append_to(new)
    for old, new in zip(kept, rebuilt.results, strict=True):
        old.replace_all_uses_with(new)
    op.erase()
    return rebuilt


def declare(anchor: Op, name: str, inputs: Sequence[Type], results: Sequence[Type]) -> Op:
    """Declare an external function, before the top-level op `anchor`."""
    attributes = {
        "sym_name": ir.StringAttr.get(name),
        "sym_visibility": ir.StringAttr.get("private"),
        "function_type": ir.TypeAttr.get(ir.FunctionType.get(list(inputs), list(results))),
    }
    return Builder(anchor).op("func.func", attributes=attributes, regions=1)


def unused_name(wanted: str, taken: Collection[str]) -> str:
    name, number = wanted, 0
    while name in taken:
        number += 1
        name = f"{wanted}_{number}"
    return name
