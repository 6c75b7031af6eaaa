"""Ends a body so that all it computed has an effect, and so that no pass can drop it as dead."""

from __future__ import annotations

from collections.abc import Sequence

from mlirguard.hunt.programs.values import BOOL, INDEX, Type, Value, typed
from mlirguard.hunt.programs.writer import Writer


def element_of(w: Writer, value: Value) -> Value:
    type_ = value.type
    if type_.kind == "vector":
        position = [w.number(0, size - 1) for size in type_.shape]
        return w.op(f"vector.extract {value}{position} : {type_.element} from {type_}", type_.scalar)
    if not type_.kind:
        return value
    name = "tensor.extract" if type_.kind == "tensor" else "memref.load"
    return w.op(f"{name} {value}{w.place_in(type_.shape)} : {type_}", type_.scalar)


def converted(w: Writer, value: Value, element: str) -> Value:
    source, target = value.type, value.type.of(element)
    if source == target:
        return value
    if element.startswith("complex"):
        part = converted(w, value, target.part)
        return w.op(f"complex.create {part}, {part} : {target}", target)
    if source.element.startswith("complex"):
        return converted(w, w.op(f"complex.re {value.typed}", source.part), element)
    if source.is_float and not target.is_float:
        sign = w.op(f"arith.cmpf ogt, {value}, {w.constant(source, '0.0')} : {source}", source.of("i1"))
        return converted(w, sign, element)
    has_index = "index" in (source.element, element)
    if (has_index and target.is_float) or (source.is_float and source.bits == target.bits):
        return converted(w, converted(w, value, "f32" if source.is_float else "i32"), element)
    if has_index:
        name = "index_cast"
    elif source.is_float:
        name = "extf" if source.bits < target.bits else "truncf"
    elif target.is_float:
        name = "sitofp"
    else:
        name = w.pick("extsi extui") if source.bits < target.bits else "trunci"
    return w.op(f"arith.{name} {value.typed} to {target}", target)


def mixed(w: Writer, left: Value, right: Value) -> Value:
    if left.type.is_integer:
        name = "arith." + w.pick("addi addi addi subi subi xori muli")
    else:
        name = "arith." + w.pick("addf addf subf mulf") if left.type.is_float else "complex.add"
    return w.op(f"{name} {left}, {right.typed}", left.type)


def gathered(w: Writer, type_: Type) -> Value:
    """A value of that type that depends on each unused value of this block."""
    unused = w.unused()
    same = [value for value in unused if value.type == type_]
    if type_.kind:
        whole = same[-1] if same else w.value(type_)
        if type_.kind == "memref" or all(value is whole for value in unused):
            return whole
        part = _sum(w, [value for value in unused if value is not whole], type_.scalar)
        if type_.kind == "tensor":
            return w.op(f"tensor.insert {part} into {whole}{w.place_in(type_.shape)} : {type_}", type_)
        position = [w.number(0, size - 1) for size in type_.shape]
        return w.op(f"vector.insert {part}, {whole}{position} : {part.type} into {type_}", type_)
    return _sum(w, unused, type_) if unused else w.value(type_)


def finish(w: Writer, terminator: str, types: Sequence[Type] = ()) -> list[Value]:
    """End the block by handing on values of these types. With none, what is unused is stored."""
    handed = [w.value(type_) for type_ in types[1:]]
    if types:
        handed.insert(w.number(0, len(handed)) if len(set(types)) == 1 else 0, gathered(w, types[0]))
    elif w.unused() and not w.is_pure:
        sink = w.some("memref")
        last = gathered(w, sink.type.scalar)
        w.ops(f"memref.store {last}, {sink}{w.place_in(sink.type.shape)} : {sink.type}")
    w.close()
    if terminator:
        w.ops(f"{terminator} {typed(handed)}")
    return handed


def carried(w: Writer) -> list[Value]:
    """Values for a loop or a branch to hand on."""
    count = max(w.pick((0, 1, 1, 1, 2, 2, 3)), w.is_pure)
    first = w.existing(lambda v: not v.roots and v.type not in (INDEX, BOOL)) or w.value(w.element())
    return [first, *(w.value(w.pick((first.type, first.type, w.element()))) for _ in range(2))][:count]


def condition(w: Writer) -> Value:
    if found := w.existing(lambda value: value.type == BOOL, 0.4):
        return found
    if w.chance(0.3):
        return w.fresh(BOOL)
    left = w.existing(lambda value: not value.type.kind and value.type.is_integer) or w.argument(INDEX)
    right = (
        w.constant(left.type, w.number(0, min(3, left.type.bits))) if w.chance(0.6) else w.value(left.type)
    )
    return w.op(f"arith.cmpi {w.pick('eq ne slt sle sgt sge ult uge')}, {left}, {right.typed}", BOOL)


def size_of(w: Writer, value: Value, axis: int) -> Value:
    return w.op(f"{value.type.kind}.dim {value}, {w.index(axis)} : {value.type}", INDEX)


def hidden_sizes(w: Writer, type_: Type) -> list[Value]:
    """The sizes that the type leaves dynamic, for an op that makes such a value."""
    like = w.visible(lambda value: (value.type.shape, value.type.dynamic) == (type_.shape, type_.dynamic))
    return [
        size_of(w, like[0], axis) if like else w.index(type_.shape[axis]) for axis in sorted(type_.dynamic)
    ]


def _sum(w: Writer, values: Sequence[Value], type_: Type) -> Value:
    total, *others = [converted(w, element_of(w, value), type_.element) for value in values]
    for other in others:
        total = mixed(w, total, other)
    return total
