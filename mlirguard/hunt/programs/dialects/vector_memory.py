"""Vectors to and from tensors and buffers: transfers, masked accesses and gathers."""

from __future__ import annotations

from typing import NamedTuple

from mlirguard.hunt.programs.dialects.control import loop_range
from mlirguard.hunt.programs.dialects.flow import mixed
from mlirguard.hunt.programs.dialects.linalg import results_of, storage
from mlirguard.hunt.programs.dialects.vector import mask, masked
from mlirguard.hunt.programs.values import Type, Value, affine_map, joined
from mlirguard.hunt.programs.writer import Writer, generates


class _Transfer(NamedTuple):
    place: str
    vector: Type
    attributes: str
    mask_shape: list[int]


def _transfer(w: Writer, whole: Type, may_broadcast: bool = False) -> _Transfer:
    axes = list(range(whole.rank))[-w.number(1, whole.rank) :]
    if w.chance(0.3):
        axes = w.shuffled(range(whole.rank))[: len(axes)]
    sizes = {axis: w.pick((1, whole.shape[axis], whole.shape[axis], w.number(1, 5))) for axis in axes}
    inside = {axis: sizes[axis] <= whole.shape[axis] and w.chance(0.65) for axis in axes}
    room = [size - sizes[axis] + 1 if inside.get(axis) else size for axis, size in enumerate(whole.shape)]
    lanes: list[tuple[int | str, int, bool]] = [(axis, sizes[axis], inside[axis]) for axis in axes]
    if may_broadcast and w.chance(0.2):
        lanes.insert(w.number(0, len(lanes)), ("0", w.number(1, 3), True))
    results, shape, flags = zip(*lanes, strict=True)
    attributes = (
        f"{{in_bounds = [{joined(flags).lower()}], permutation_map = {affine_map(whole.rank, results)}}}"
    )
    return _Transfer(
        w.place_in(room), whole.shaped(shape, kind="vector"), attributes, [sizes[n] for n in sorted(axes)]
    )


def _read(w: Writer, whole: Value, how: _Transfer) -> Value:
    filler = w.value(whole.type.scalar)
    lanes = f", {mask(w, how.mask_shape)}" if w.chance(0.3) else ""
    text = f"vector.transfer_read {whole}{how.place}, {filler}{lanes} {how.attributes}"
    return w.op(f"{text} : {whole.type}, {how.vector}", how.vector)


def _write(w: Writer, value: Value, whole: Value, how: _Transfer) -> Value:
    lanes = f", {mask(w, how.mask_shape)}" if w.chance(0.25) else ""
    text = f"vector.transfer_write {value}, {whole}{how.place}{lanes} {how.attributes}"
    text += f" : {how.vector}, {whole.type}"
    results = masked(w, text, how.mask_shape, results_of([whole]), 0 if lanes else 0.15)
    return results[0] if results else whole


def _storage(w: Writer) -> Value:
    kind = storage(w) if w.chance(0.6) or w.is_pure else "memref"
    return w.some(kind, lambda type_: 0 < type_.rank < 4 and type_.count < 100)


def _rows(w: Writer) -> Value:
    """A buffer whose last dimension is contiguous."""
    return w.some("memref", lambda type_: type_.rank and type_.offset_and_strides[-1] == 1)


@generates("transfer")
def transfer_read(w: Writer) -> None:
    whole = _storage(w)
    _read(w, whole, _transfer(w, whole.type, may_broadcast=True))


@generates("transfer")
def transfer_write(w: Writer) -> None:
    whole = _storage(w)
    how = _transfer(w, whole.type)
    _write(w, w.value(how.vector), whole, how)


@generates("transfer")
def transfer_chain(w: Writer) -> None:
    """Reads and writes of one place, or nearly one, which passes forward and drop."""
    whole = _storage(w)
    how = _transfer(w, whole.type)
    for _ in range(w.number(2, 3)):
        if w.chance(0.15):
            how = _transfer(w, whole.type)
        if w.chance(0.45):
            _read(w, whole, how)
        else:
            whole = _write(w, w.value(how.vector), whole if w.chance(0.7) else w.value(whole.type), how)


@generates("transfer")
def transfer_in_loop(w: Writer) -> None:
    """A loop that updates one place, which passes hoist."""
    whole, (counter, bounds) = _storage(w), loop_range(w)
    how, types = _transfer(w, whole.type), results_of([whole])
    inside = w.new(whole.type) if types else whole
    with w.block([counter, inside]) as body:
        value = mixed(w, _read(w, inside, how), w.value(how.vector))
        if w.chance(0.4):
            value = mixed(w, value, _read(w, inside, how._replace(place=w.place_in([1] * whole.type.rank))))
        following = _write(w, value, inside, how)
        w.ops(f"scf.yield {following.typed * bool(types)}")
    carrying = f" iter_args({inside} = {whole}) -> ({whole.type})" * bool(types)
    w.ops(f"scf.for {counter} = {bounds}{carrying} {{{body}}}", types)


@generates("transfer", writes=True)
def load_and_store(w: Writer) -> None:
    buffer = _rows(w)
    *rows, size = buffer.type.shape
    vector = buffer.type.shaped([w.number(1, size)], kind="vector")
    for _ in range(w.number(1, 2)):
        place, name = f"{buffer}{w.place_in([*rows, size - vector.count + 1])}", w.pick("load store")
        if w.chance(0.4):
            stored = f"{w.value(vector)}, " if name == "store" else ""
            w.ops(f"vector.{name} {stored}{place} : {buffer.type}, {vector}", [vector] * (name == "load"))
            continue
        lanes = mask(w, vector.shape)
        style = w.pick(("masked", "masked", "expand" if name == "load" else "compress"))
        text = f"vector.{style}{name} {place}, {lanes}, {w.value(vector)}"
        text += f" : {buffer.type}, {lanes.type}, {vector}"
        w.ops(text + f" into {vector}" * (name == "load"), [vector] * (name == "load"))


@generates("transfer", writes=True)
def gather_and_scatter(w: Writer) -> None:
    buffer = _rows(w)
    *rows, size = buffer.type.shape
    vector, start = buffer.type.shaped([w.number(1, size)], kind="vector"), w.place_in([*rows, 1])
    order = w.pick((w.shuffled(range(size)), list(range(size))))[: vector.count]
    offsets, lanes = w.constant(vector.of(w.pick("i32 index")), order), mask(w, vector.shape)
    text = f"{buffer}{start}[{offsets}], {lanes}, {w.value(vector)}"
    text += f" : {buffer.type}, {offsets.type}, {lanes.type}, {vector}"
    if w.chance(0.6):
        w.op(f"vector.gather {text} into {vector}", vector)
    else:
        w.ops(f"vector.scatter {text}")
