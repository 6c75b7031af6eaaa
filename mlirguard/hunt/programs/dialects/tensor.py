"""Tensors: slices, pads, packs, reshapes, and loops that update them a slice at a time."""

from __future__ import annotations

from mlirguard.hunt.programs.dialects.control import iter_args
from mlirguard.hunt.programs.dialects.flow import element_of, finish, gathered, hidden_sizes
from mlirguard.hunt.programs.dialects.slices import collapsed, expanded, random_slice
from mlirguard.hunt.programs.values import INDEX, Type, Value, declared, joined, typed, types_of
from mlirguard.hunt.programs.writer import Writer, generates


def empty(w: Writer, type_: Type) -> Value:
    """For an op that overwrites all of it. No other op gets it."""
    value = w.op(f"tensor.empty({joined(hidden_sizes(w, type_))}) : {type_}", type_)
    w.forget(lambda other: other is value)
    return value


def destination(w: Writer, type_: Type) -> Value:
    return empty(w, type_) if w.chance(0.6) else w.value(type_)


def a_tensor(w: Writer, rank: int = 1) -> Value:
    shape = [w.size() for _ in range(w.number(rank, max(rank, 2)))]
    return w.some("tensor", lambda type_: rank <= type_.rank <= 4 and type_.count < 200, shape=shape)


def a_static_tensor(w: Writer, rank: int = 1) -> Value:
    value = a_tensor(w, rank)
    return _cast(w, value, value.type.shaped(value.type.shape)) if value.type.dynamic else value


def _cast(w: Writer, value: Value, type_: Type) -> Value:
    return w.op(f"tensor.cast {value.typed} to {type_}", type_)


@generates("tensor")
def extract(w: Writer) -> None:
    element_of(w, w.some("tensor"))


@generates("tensor")
def insert(w: Writer) -> None:
    whole = w.some("tensor")
    place = w.place_in(whole.type.shape)
    w.op(f"tensor.insert {w.value(whole.type.scalar)} into {whole}{place} : {whole.type}", whole.type)
    if w.chance(0.5):
        # The old value is still needed, so the insertion cannot happen in place.
        element_of(w, whole)


@generates("tensor")
def extract_slice(w: Writer) -> None:
    whole = a_tensor(w)
    part = random_slice(w, whole.type)
    w.op(f"tensor.extract_slice {whole}{part.text} : {whole.type} to {part.type}", part.type)


@generates("tensor")
def insert_slice(w: Writer) -> None:
    whole = a_tensor(w, w.pick((1, 1, 2, 3)))
    part = random_slice(w, whole.type)
    taken = f"{part.text} : {whole.type} to {part.type}"
    if w.chance(0.4):
        w.op(f"tensor.extract_slice {w.value(whole.type)}{taken}", part.type)
        w.statements(w.number(0, 1))
    for _ in range(w.pick((1, 1, 2))):
        piece = w.value(part.type)
        whole = w.op(
            f"tensor.insert_slice {piece} into {whole}{part.text} : {part.type} into {whole.type}", whole.type
        )
    if w.chance(0.2):
        w.op(f"tensor.extract_slice {whole}{taken}", part.type)


@generates("tensor")
def cast(w: Writer) -> None:
    value = a_tensor(w)
    _cast(w, value, value.type.shaped(value.type.shape, [n for n in range(value.type.rank) if w.chance(0.6)]))


@generates("tensor")
def dim(w: Writer) -> None:
    value = a_tensor(w)
    w.op(f"tensor.dim {value}, {w.index_below(value.type.rank)} : {value.type}", INDEX)


@generates("tensor")
def collapse_shape(w: Writer) -> None:
    value = a_tensor(w, 2)
    groups, type_ = collapsed(w, value.type)
    w.op(f"tensor.collapse_shape {value} {groups} : {value.type} into {type_}", type_)


@generates("tensor")
def expand_shape(w: Writer) -> None:
    value = a_static_tensor(w)
    groups, type_ = expanded(w, value.type)
    w.op(
        f"tensor.expand_shape {value} {groups} output_shape {list(type_.shape)} : {value.type} into {type_}",
        type_,
    )


@generates("tensor")
def reshape(w: Writer) -> None:
    value = a_static_tensor(w)
    type_ = value.type.shaped(w.shuffled(value.type.shape))
    shape = w.constant(Type("index", "tensor", (type_.rank,)), list(type_.shape))
    w.op(f"tensor.reshape {value}({shape}) : ({value.type}, {shape.type}) -> {type_}", type_)


@generates("tensor")
def pad(w: Writer) -> None:
    value, filler = a_tensor(w), None
    for _ in range(w.pick((1, 1, 2))):
        old = value.type
        low, high = ([w.pick((0, 0, 1, 2)) for _ in old.shape] for _ in range(2))
        hidden = [axis for axis in range(old.rank) if w.chance(0.15)]
        type_ = old.shaped(map(sum, zip(low, old.shape, high, strict=True)), old.dynamic | set(hidden))
        after = joined(w.index(n) if axis in hidden else n for axis, n in enumerate(high))
        filler = filler if filler and w.chance(0.6) else w.value(old.scalar)
        counters = [w.new(INDEX, below=size) for size in type_.shape]
        with w.block(counters, pure=True) as body:
            w.ops(f"tensor.yield {(filler if w.chance(0.75) else gathered(w, old.scalar)).typed}")
        head = f"tensor.pad {value}{' nofold' * w.chance(0.1)} low{low} high[{after}]"
        value = w.op(f"{head} {{\n^bb0({declared(counters)}):{body}}} : {old} to {type_}", type_)


@generates("tensor")
def concat(w: Writer) -> None:
    first = a_tensor(w)
    axis, shape = w.number(0, first.type.rank - 1), list(first.type.shape)
    parts = w.shuffled([first, *(w.value(first.type) for _ in range(w.number(0, 2)))])
    shape[axis] *= len(parts)
    type_ = first.type.shaped(shape, first.type.dynamic)
    w.op(f"tensor.concat dim({axis}) {joined(parts)} : ({types_of(parts)}) -> {type_}", type_)


@generates("tensor")
def generate(w: Writer) -> None:
    type_ = w.type("tensor")
    sizes, counters = hidden_sizes(w, type_), [w.new(INDEX, below=size) for size in type_.shape]
    with w.block(counters, pure=True) as body:
        w.statements(w.number(1, 2))
        finish(w, "tensor.yield", [type_.scalar])
    w.op(f"tensor.generate {joined(sizes)} {{\n^bb0({declared(counters)}):{body}}} : {type_}", type_)


@generates("tensor")
def from_elements(w: Writer) -> None:
    type_ = Type(w.element(), "tensor", w.pick(((), (2,), (4,), (2, 2), (1, 3))))
    if w.chance(0.3):
        w.op(f"tensor.splat {w.value(type_.scalar)} : {type_}", type_)
    else:
        w.op(
            f"tensor.from_elements {joined(w.value(type_.scalar) for _ in range(type_.count))} : {type_}",
            type_,
        )


@generates("tensor")
def materialize(w: Writer) -> None:
    value = a_static_tensor(w)
    if w.chance(0.5):
        w.op(f"bufferization.alloc_tensor() copy({value}) : {value.type}", value.type)
    else:
        signature = f"({value.type}, {value.type}) -> {value.type}"
        w.op(
            f"bufferization.materialize_in_destination {value} in {empty(w, value.type)} : {signature}",
            value.type,
        )


def _tiling(w: Writer, plain: Type) -> tuple[str, Type, bool]:
    """The attributes of a pack, the packed type, and whether a tile is incomplete."""
    axes = w.shuffled(range(plain.rank))[: w.number(1, 2)]
    tiles = {axis: w.pick((1, 2, 2, 3, 4, plain.shape[axis])) for axis in axes}
    order = w.shuffled(range(plain.rank)) if w.chance(0.4) else list(range(plain.rank))
    packed = plain.shaped([*(-(-plain.shape[n] // tiles.get(n, 1)) for n in order), *tiles.values()])
    text = f"outer_dims_perm = {order} inner_dims_pos = {axes} inner_tiles = {list(tiles.values())}"
    return text, packed, packed.count != plain.count


@generates("tensor")
def pack(w: Writer) -> None:
    value = a_static_tensor(w)
    plain = value.type
    text, packed, is_ragged = _tiling(w, plain)
    if w.chance(0.25):
        value = w.op(
            f"linalg.unpack {w.value(packed)} {text} into {empty(w, plain)} : {packed} -> {plain}", plain
        )
    filler = f" padding_value({w.value(plain.scalar).typed})" if is_ragged or w.chance(0.2) else ""
    w.op(f"linalg.pack {value}{filler} {text} into {empty(w, packed)} : {plain} -> {packed}", packed)


@generates("tensor")
def unpack(w: Writer) -> None:
    plain = Type(w.element(), "tensor", tuple(w.size() for _ in range(w.number(1, 2))))
    text, packed, _ = _tiling(w, plain)
    w.op(f"linalg.unpack {w.value(packed)} {text} into {destination(w, plain)} : {packed} -> {plain}", plain)


@generates("tensor")
def tiled_loop(w: Writer) -> None:
    """Each iteration replaces some rows, in an scf.for or an scf.forall."""
    whole, is_forall = a_static_tensor(w), w.chance(0.5)
    size, *rest = whole.type.shape
    rows = w.pick([rows for rows in range(1, size + 1) if size % rows == 0])
    first = [whole, w.value(whole.type)][: w.number(1, 2)]
    if w.chance(0.3):
        first = [_cast(w, value, whole.type.shaped(whole.type.shape, [0])) for value in first]
    type_, tile = first[0].type, whole.type.shaped([rows, *rest])
    counter = w.new(INDEX, below=size - rows + 1)
    names, bounds = [w.new(type_) for _ in first], [w.index(number) for number in (0, size, rows)]
    start = counter if is_forall or w.chance(0.6) else w.number(0, size - rows)
    where = f"[{joined([start, *[0] * len(rest)])}] {list(tile.shape)} {[1] * tile.rank}"
    with w.block([counter] if is_forall else [counter, *names], pure=is_forall) as body:
        writes = []
        for name in w.shuffled(names):
            w.op(f"tensor.extract_slice {w.pick((name, name, first[0]))}{where} : {type_} to {tile}", tile)
            w.statements(w.number(0, 1))
            writes.append(f"insert_slice {gathered(w, tile)} into {name}{where} : {tile} into {type_}")
            w.drop(*w.unused())
        if is_forall:
            w.ops(
                "scf.forall.in_parallel {\n" + "".join(f"tensor.parallel_{each}\n" for each in writes) + "}"
            )
        else:
            following = [w.op(f"tensor.{each}", type_) for each in writes]
            w.close()
            w.ops(f"scf.yield {typed(following)}")
    if is_forall:
        head = (
            f"scf.forall ({counter}) = (0) to ({size}) step ({rows}){iter_args(names, first, 'shared_outs')}"
        )
    else:
        head = "scf.for {} = {} to {} step {}".format(counter, *bounds) + iter_args(names, first)
    w.ops(f"{head} {{{body}}}", [type_] * len(first))
