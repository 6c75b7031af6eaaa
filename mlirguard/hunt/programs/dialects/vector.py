"""Vectors in registers: shapes, masks, reductions and contractions."""

from __future__ import annotations

from collections.abc import Sequence

from mlirguard.hunt.programs.dialects.flow import converted, mixed
from mlirguard.hunt.programs.dialects.slices import collapsed, expanded
from mlirguard.hunt.programs.values import Type, Value, affine_map, joined
from mlirguard.hunt.programs.writer import Writer, generates


def a_vector(w: Writer, rank: int = 1, most: int = 3) -> Value:
    shape = [min(w.size(), 5) for _ in range(w.number(rank, max(rank, min(most, 2))))]
    return w.some("vector", lambda type_: rank <= type_.rank <= most and type_.count <= 64, shape=shape)


def mask(w: Writer, shape: Sequence[int]) -> Value:
    type_ = Type("i1", "vector", tuple(shape))
    if found := w.existing(lambda value: value.type == type_, 0.4):
        return found
    if w.chance(0.3):
        return w.constant(type_)
    if w.chance(0.4):
        return w.op(f"vector.constant_mask {[w.number(1, size) for size in shape]} : {type_}", type_)
    ends = [w.value("index") if w.chance(0.4) else w.index(w.number(-1, size + 1)) for size in shape]
    return w.op(f"vector.create_mask {joined(ends)} : {type_}", type_)


def masked(
    w: Writer, text: str, shape: Sequence[int], types: Sequence[Type], share: float = 0.35
) -> list[Value]:
    """Add an op, perhaps inside a vector.mask."""
    if not shape or not w.chance(share):
        return w.ops(text, types)
    lanes = mask(w, shape)
    return w.ops(
        f"vector.mask {lanes} {{ {text} }} : {lanes.type}{f' -> {joined(types)}' * bool(types)}", types
    )


def _kind(w: Writer, type_: Type) -> str:
    others = "minimumf maximumf minnumf maxnumf" if type_.is_float else "minsi maxsi minui maxui and or xor"
    return str(w.pick("add add add mul " + others))


def _part(whole: Type, shape: Sequence[int]) -> Type:
    return whole.shaped(shape) if shape else whole.scalar


def _position(w: Writer, whole: Type) -> tuple[str, Type]:
    count = w.number(1, whole.rank)
    numbers = (
        w.index_below(size) if w.chance(0.15) else w.number(0, size - 1) for size in whole.shape[:count]
    )
    return f"[{joined(numbers)}]", _part(whole, whole.shape[count:])


@generates("vector")
def extract(w: Writer) -> None:
    whole = a_vector(w)
    position, type_ = _position(w, whole.type)
    w.op(f"vector.extract {whole}{position} : {type_} from {whole.type}", type_)


@generates("vector")
def insert(w: Writer) -> None:
    whole = a_vector(w)
    for _ in range(w.number(1, 3)):
        position, type_ = _position(w, whole.type)
        whole = w.op(
            f"vector.insert {w.value(type_)}, {whole}{position} : {type_} into {whole.type}", whole.type
        )


@generates("vector")
def broadcast(w: Writer) -> None:
    source = a_vector(w, 1, 2) if w.chance(0.7) else w.value(w.element())
    stretched = [w.number(1, 3) if size == 1 else size for size in source.type.shape]
    type_ = source.type.shaped([w.number(1, 3)] * (not stretched or w.chance(0.7)) + stretched, kind="vector")
    w.op(f"vector.broadcast {source.typed} to {type_}", type_)


@generates("vector")
def transpose(w: Writer) -> None:
    source = a_vector(w, 2, 4)
    order = w.shuffled(range(source.type.rank))
    type_ = source.type.shaped(source.type.shape[axis] for axis in order)
    w.op(f"vector.transpose {source}, {order} : {source.type} to {type_}", type_)


@generates("vector")
def shape_cast(w: Writer) -> None:
    source = a_vector(w)
    _, type_ = (collapsed if source.type.rank > 1 and w.chance(0.5) else expanded)(w, source.type)
    type_ = type_.shaped(w.shuffled(type_.shape)) if w.chance(0.3) else type_
    w.op(f"vector.shape_cast {source.typed} to {type_}", type_)


@generates("vector")
def strided_slice(w: Writer) -> None:
    whole = a_vector(w)
    sizes = [w.number(1, size) for size in whole.type.shape]
    if w.chance(0.5):
        offsets = [w.number(0, size - part) for size, part in zip(whole.type.shape, sizes, strict=True)]
        piece = w.value(whole.type.shaped(sizes[w.number(0, len(sizes) - 1) :]))
        where = f"{{offsets = {offsets}, strides = {[1] * piece.type.rank}}}"
        whole = w.op(
            f"vector.insert_strided_slice {piece}, {whole} {where} : {piece.type} into {whole.type}",
            whole.type,
        )
    if w.chance(0.7):
        count = w.number(1, len(sizes))
        offsets = [w.number(0, whole.type.shape[axis] - sizes[axis]) for axis in range(count)]
        type_ = whole.type.shaped([*sizes[:count], *whole.type.shape[count:]])
        where = f"{{offsets = {offsets}, sizes = {sizes[:count]}, strides = {[1] * count}}}"
        w.op(f"vector.extract_strided_slice {whole} {where} : {whole.type} to {type_}", type_)


@generates("vector")
def shuffle(w: Writer) -> None:
    left = a_vector(w)
    right, (size, *rest) = w.value(left.type), left.type.shape
    lanes = [w.number(0, 2 * size - 1) for _ in range(w.pick((size, w.size())))]
    w.op(
        f"vector.shuffle {left}, {right} {lanes} : {left.type}, {right.type}",
        left.type.shaped([len(lanes), *rest]),
    )


@generates("vector")
def interleave(w: Writer) -> None:
    left = a_vector(w)
    *rows, size = left.type.shape
    if size % 2 == 0 and w.chance(0.5):
        half = left.type.shaped([*rows, size // 2])
        w.ops(f"vector.deinterleave {left.typed} -> {half}", [half, half])
    else:
        type_ = left.type.shaped([*rows, size * 2])
        w.op(f"vector.interleave {left}, {w.value(left.type).typed} -> {type_}", type_)


@generates("vector")
def elements(w: Writer) -> None:
    source = w.some("vector", lambda type_: type_.count <= 6, shape=w.pick(((2,), (4,), (2, 2), (1, 3))))
    parts = w.ops(f"vector.to_elements {source.typed}", [source.type.scalar] * source.type.count)
    w.drop(*parts)
    parts = w.pick((parts, w.shuffled(parts), [w.value(source.type.scalar) for _ in parts]))
    type_ = source.type.shaped(w.shuffled(source.type.shape))
    w.op(f"vector.from_elements {joined(parts)} : {type_}", type_)


@generates("vector")
def bitcast(w: Writer) -> None:
    shape = w.pick(((2,), (4,), (2, 2)))
    source = w.value(Type(w.pick("i8 i16 i32"), "vector", shape))
    factor = w.pick((2, 0.5)) if source.type.bits > 8 else 2
    type_ = Type(f"i{int(source.type.bits * factor)}", "vector", (*shape[:-1], int(shape[-1] / factor)))
    w.op(f"vector.bitcast {source.typed} to {type_}", type_)


@generates("vector")
def lanewise(w: Writer) -> None:
    left = a_vector(w)
    if w.chance(0.3):
        converted(w, left, w.floating() if left.type.is_float else w.integer())
    elif w.chance(0.5):
        lanes = mask(w, left.type.shape)
        w.op(f"arith.select {lanes}, {left}, {w.value(left.type)} : {lanes.type}, {left.type}", left.type)
    else:
        mixed(w, left, w.value(left.type))


@generates("vector")
def masks(w: Writer) -> None:
    mask(w, [min(w.size(), 4) for _ in range(w.number(1, 3))])
    w.pick((extract, strided_slice, shape_cast, transpose, broadcast))(w)


@generates("vector")
def step(w: Writer) -> None:
    type_ = Type("index", "vector", (w.size(),))
    left, right = w.shuffled(
        (w.op(f"vector.step : {type_}", type_), w.constant(type_, w.number(-1, type_.count)))
    )
    w.op(f"arith.cmpi {w.pick('eq ne ult ule ugt uge slt sge')}, {left}, {right.typed}", type_.of("i1"))


@generates("vector")
def reduction(w: Writer) -> None:
    source = a_vector(w, 1, 1)
    type_ = source.type
    start = f", {w.value(type_.scalar)}" if w.chance(0.5) else ""
    masked(
        w,
        f"vector.reduction <{_kind(w, type_)}>, {source}{start} : {type_} into {type_.element}",
        type_.shape,
        [type_.scalar],
        0.5,
    )


@generates("vector")
def multi_reduction(w: Writer) -> None:
    source = a_vector(w)
    whole = source.type
    axes = sorted(w.shuffled(range(whole.rank))[: w.number(1, 2)])
    type_ = _part(whole, [size for axis, size in enumerate(whole.shape) if axis not in axes])
    masked(
        w,
        f"vector.multi_reduction <{_kind(w, whole)}>, {source}, {w.value(type_)} {axes} : {whole} to {type_}",
        whole.shape,
        [type_],
    )


@generates("vector")
def scan(w: Writer) -> None:
    source = a_vector(w, 2)
    whole, axis = source.type, w.number(0, source.type.rank - 1)
    start = w.value(whole.shaped(size for other, size in enumerate(whole.shape) if other != axis))
    options = f"{{inclusive = {w.pick('true false')}, reduction_dim = {axis} : i64}}"
    w.ops(
        f"vector.scan <{_kind(w, whole)}>, {source}, {start} {options} : {whole}, {start.type}",
        [whole, start.type],
    )


@generates("vector")
def outerproduct(w: Writer) -> None:
    left = a_vector(w, 1, 1)
    right = w.value(_part(left.type, [w.number(1, 3)][: w.chance(0.75)]))
    type_ = left.type.shaped([*left.type.shape, *right.type.shape])
    start = f", {w.value(type_)} {{kind = #vector.kind<{_kind(w, type_)}>}}" if w.chance(0.7) else ""
    w.op(f"vector.outerproduct {left}, {right}{start} : {left.type}, {right.type}", type_)


@generates("vector")
def contract(w: Writer) -> None:
    maps = w.pick(
        (
            ([0, 2], [2, 1], [0, 1]),
            ([0, 2], [2, 1], [0, 1]),
            ([0, 1], [1], [0]),
            ([0], [0], []),
            ([0, 1], [0, 1], [0]),
        )
    )
    maps = [order if w.chance(0.7) else order[::-1] for order in maps]
    sizes = [w.number(1, 3) for _ in range(1 + max(maps[0] + maps[1]))]
    whole = Type(w.element(), "vector")
    left, right, start = (w.value(_part(whole, [sizes[axis] for axis in order])) for order in maps)
    if whole.element == "i32" and w.chance(0.3):
        left, right = (converted(w, w.value(side.type.of("i8")), "i32") for side in (left, right))
    iterators = joined('"parallel"' if axis in maps[2] else '"reduction"' for axis in range(len(sizes)))
    shown = joined(affine_map(len(sizes), order) for order in maps)
    traits = f"indexing_maps = [{shown}], iterator_types = [{iterators}]"
    kind = "add" if w.chance(0.7) else _kind(w, whole)
    head = f"vector.contract {{{traits}, kind = #vector.kind<{kind}>}} {left}, {right}, {start}"
    masked(w, f"{head} : {left.type}, {right.type} into {start.type}", sizes, [start.type], 0.25)
