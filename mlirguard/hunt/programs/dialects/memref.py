"""Buffers: allocations and frees, views, aliases, globals and accesses."""

from __future__ import annotations

from dataclasses import replace

from mlirguard.hunt.programs.dialects.control import loop_range
from mlirguard.hunt.programs.dialects.flow import condition, element_of, finish, gathered, hidden_sizes
from mlirguard.hunt.programs.dialects.slices import collapsed, expanded, random_slice
from mlirguard.hunt.programs.values import INDEX, Type, Value, joined, types_of
from mlirguard.hunt.programs.writer import Writer, generates


def copy(w: Writer, source: Value, target: Value) -> None:
    w.ops(f"memref.copy {source}, {target} : {source.type} to {target.type}")


def _apart_from(w: Writer, buffer: Value) -> Value:
    """A buffer of the same shape that does not overlap it."""
    plain = replace(buffer.type, layout=None)
    found = w.existing(lambda v: replace(v.type, layout=None) == plain and not v.roots & buffer.roots, 0.6)
    return found or w.argument(plain)


def _filled(w: Writer, name: str, type_: Type) -> Value:
    buffer = w.op(f"memref.{name}({joined(hidden_sizes(w, type_))}) : {type_}", type_)
    if type_.count <= 2 and not type_.dynamic:
        for number in range(type_.count):
            place = joined(w.index(number * (size > 1)) for size in type_.shape)
            w.ops(f"memref.store {w.value(type_.scalar)}, {buffer}[{place}] : {type_}")
    elif w.chance(0.3):
        w.ops(f"linalg.fill ins({w.value(type_.scalar).typed}) outs({buffer.typed})")
    else:
        copy(w, _apart_from(w, buffer), buffer)
    return buffer


def _free(w: Writer, buffer: Value) -> None:
    """Directly, through a cast, or in a function that takes it over."""
    if w.chance(0.2):
        type_ = buffer.type.shaped(buffer.type.shape, range(buffer.type.rank))
        buffer = w.op(f"memref.cast {buffer.typed} to {type_}", type_, roots=buffer.roots)
    if w.chance(0.85):
        w.ops(f"memref.dealloc {buffer.typed}")
        return
    name, type_ = w.symbol("release"), buffer.type
    w.globals.append(f"func.func private @{name}(%b: {type_}) {{\nmemref.dealloc %b : {type_}\nreturn\n}}")
    w.ops(f"func.call @{name}({buffer}) : ({type_}) -> ()")


def temporary(w: Writer, type_: Type) -> Value:
    """A written buffer that lasts to the end of this block."""
    on_heap = w.chance(0.75)
    buffer = _filled(w, "alloc" if on_heap else "alloca", type_)
    if on_heap and w.frees:
        w.at_end(lambda: _free(w, buffer))
    return buffer


def _use(w: Writer, buffer: Value) -> None:
    if w.is_pure or w.chance(0.4):
        element_of(w, buffer)
    elif w.chance(0.6):
        place = w.place_in(buffer.type.shape)
        w.ops(f"memref.store {w.value(buffer.type.scalar)}, {buffer}{place} : {buffer.type}")
    else:
        copy(w, *w.shuffled((buffer, _apart_from(w, buffer))))


def _view(w: Writer, text: str, type_: Type, source: Value) -> None:
    _use(w, w.op(text, type_, roots=source.roots))


def _a_plain_buffer(w: Writer, rank: int = 1) -> Value:
    found = w.existing(lambda v: v.roots and v.type.rank >= rank and not v.type.layout and not v.type.dynamic)
    return found or w.argument(Type(w.element(), "memref", tuple(w.size() for _ in range(max(rank, 2)))))


@generates("memref", writes=True)
def alloc(w: Writer) -> None:
    like = w.existing(lambda value: value.roots, 0.5)
    shape = w.pick(((), (1,), (2,), None, None, None))
    buffer = temporary(w, replace(like.type, layout=None) if like else w.type("memref", shape))
    w.statements()
    if w.chance(0.5):
        element_of(w, buffer)
    else:
        copy(w, buffer, _apart_from(w, buffer))


@generates("memref", writes=True)
def alloc_in_loop(w: Writer) -> None:
    counter, bounds = loop_range(w)
    with w.block([counter]) as body:
        buffer = temporary(w, w.type("memref"))
        flag = condition(w)
        with w.block() as then:
            copy(w, buffer, _apart_from(w, buffer))
        w.ops(f"scf.if {flag} {{{then}}}" if w.chance(0.5) else str(then))
        w.statements(w.number(0, 1))
        finish(w, "scf.yield")
    w.ops(f"scf.for {counter} = {bounds} {{{body}}}")


@generates("memref", writes=True)
def load_and_store(w: Writer) -> None:
    buffer = w.some("memref")
    for _ in range(w.number(1, 3)):
        _use(w, buffer)


@generates("memref", writes=True)
def store(w: Writer) -> None:
    buffer = w.some("memref")
    value = gathered(w, buffer.type.scalar)
    w.ops(f"memref.store {value}, {buffer}{w.place_in(buffer.type.shape)} : {buffer.type}")


@generates("memref")
def subview(w: Writer) -> None:
    source = w.some("memref", lambda type_: type_.rank)
    part = random_slice(w, source.type)
    _view(w, f"memref.subview {source}{part.text} : {source.type} to {part.type}", part.type, source)


@generates("memref")
def cast(w: Writer) -> None:
    source = w.some("memref", lambda type_: type_.rank)
    old = source.type
    hidden = frozenset(axis for axis in range(old.rank) if w.chance(0.5))
    type_ = replace(old, dynamic=hidden, layout=(None,) * (old.rank + 1) if w.chance(0.5) else old.layout)
    _view(w, f"memref.cast {source.typed} to {type_}", type_, source)


@generates("memref")
def reshape(w: Writer) -> None:
    source = _a_plain_buffer(w)
    if source.type.rank > 1 and w.chance(0.5):
        groups, type_ = collapsed(w, source.type)
        _view(w, f"memref.collapse_shape {source} {groups} : {source.type} into {type_}", type_, source)
        return
    groups, type_ = expanded(w, source.type)
    head = f"memref.expand_shape {source} {groups} output_shape {list(type_.shape)}"
    _view(w, f"{head} : {source.type} into {type_}", type_, source)


@generates("memref")
def transpose(w: Writer) -> None:
    source = _a_plain_buffer(w, 2)
    order, (_, *strides) = w.shuffled(range(source.type.rank)), source.type.offset_and_strides
    type_ = replace(
        source.type.shaped(source.type.shape[n] for n in order), layout=(0, *(strides[n] for n in order))
    )
    map_ = f"({joined(f'd{n}' for n in sorted(order))}) -> ({joined(f'd{n}' for n in order)})"
    _view(w, f"memref.transpose {source} {map_} : {source.type} to {type_}", type_, source)


@generates("memref")
def reinterpret_cast(w: Writer) -> None:
    source = w.argument(Type(w.element(), "memref", (12,)))
    for _ in range(w.number(1, 2)):
        offset, shape = w.number(0, 2), w.pick(((3,), (1, 3), (2, 2), (3, 1), (1, 1)))
        strides = w.pick(((3, 1), (1, 3), (4, 2)))[-len(shape) :]
        type_ = replace(source.type.shaped(shape), layout=(offset, *strides))
        where = f"offset: [{offset}], sizes: {list(shape)}, strides: {list(strides)}"
        source = w.op(
            f"memref.reinterpret_cast {source} to {where} : {source.type} to {type_}",
            type_,
            roots=source.roots,
        )
    _use(w, source)


@generates("memref")
def metadata(w: Writer) -> None:
    source = w.some("memref", lambda type_: type_.rank)
    if w.chance(0.6):
        w.op(f"memref.dim {source}, {w.index_below(source.type.rank)} : {source.type}", INDEX)
        return
    types = [source.type.shaped(()), *[INDEX] * (1 + 2 * source.type.rank)]
    base, *numbers = (w.new(type_) for type_ in types)
    w.ops(f"{joined([base, *numbers])} = memref.extract_strided_metadata {source.typed} -> {joined(types)}")
    # The offset and the strides of an argument are the caller's to choose.
    w.adopt(numbers[1 : 1 + source.type.rank])


@generates("memref", writes=True)
def either(w: Writer) -> None:
    """A buffer that is one of two."""
    one, flag = w.some("memref", lambda type_: type_.layout is None), condition(w)
    other, type_ = w.value(one.type), one.type
    roots = one.roots | other.roots
    with w.block() as then:
        w.ops(f"scf.yield {(one if w.frees or w.chance(0.4) else _filled(w, 'alloc', type_)).typed}")
    branch = f"scf.if {flag} -> {type_} {{{then}}} else {{\nscf.yield {other.typed}\n}}"
    _use(w, w.op(w.pick((branch, f"arith.select {flag}, {one}, {other.typed}")), type_, roots=roots))


@generates("memref", writes=True)
def carried_buffers(w: Writer) -> None:
    """A loop that swaps two buffers, or replaces one."""
    one = w.some("memref", lambda type_: type_.layout is None)
    other, type_, (counter, bounds) = w.value(one.type), one.type, loop_range(w)
    names = [w.new(type_, roots=one.roots | other.roots) for _ in range(2)]
    with w.block([counter, *names]) as body:
        _use(w, names[0])
        following = [names[1], names[0] if w.frees or w.chance(0.4) else _filled(w, "alloc", type_)]
        _use(w, names[1])
        finish(w, "")
        w.ops(f"scf.yield {joined(following)} : {type_}, {type_}")
    carrying = f"iter_args({names[0]} = {one}, {names[1]} = {other}) -> ({type_}, {type_})"
    results = w.ops(f"scf.for {counter} = {bounds} {carrying} {{{body}}}", [type_] * 2, roots=names[0].roots)
    element_of(w, w.pick(results))


@generates("memref", writes=True)
def buffer_in_a_buffer(w: Writer) -> None:
    buffer = w.some("memref", lambda type_: type_.layout is None)
    type_, slot = f"memref<{buffer.type}>", w.new(INDEX)
    w.ops(f"{slot} = memref.alloca() : {type_}")
    w.ops(f"memref.store {buffer}, {slot}[] : {type_}")
    _view(w, f"memref.load {slot}[] : {type_}", buffer.type, buffer)


@generates("memref", writes=True)
def realloc(w: Writer) -> None:
    old, new = (Type(w.element(), "memref", (w.size(),)) for _ in range(2))
    moved = w.op(f"memref.realloc {_filled(w, 'alloc', old).typed} to {new}", new)
    w.op(f"memref.load {moved}{w.place_in([min(old.count, new.count)])} : {new}", new.scalar)
    w.ops(f"memref.dealloc {moved.typed}")
    w.forget(lambda value: value.type in (old, new))


@generates("memref", writes=True)
def atomic(w: Writer) -> None:
    buffer = w.some("memref", lambda type_: type_.bits >= 32, element="i32")
    scalar = buffer.type.scalar
    kind = w.pick(
        "addf mulf maximumf minnumf assign" if scalar.is_float else "addi muli maxs minu andi ori assign"
    )
    operands = f"{w.value(scalar)}, {buffer}{w.place_in(buffer.type.shape)}"
    w.op(f"memref.atomic_rmw {kind} {operands} : ({scalar}, {buffer.type}) -> {scalar}", scalar)


@generates("func", writes=True)
def global_(w: Writer) -> None:
    name, type_, is_constant = w.symbol("table"), Type(w.element(), "memref", (w.size(),)), w.chance(0.4)
    numbers = joined(f"{w.number(-4, 9)}{'.0' * type_.is_float}" for _ in range(type_.count))
    w.globals.append(
        f'memref.global "private" {"constant " * is_constant}@{name} : {type_} = dense<[{numbers}]>'
    )
    buffer = w.op(f"memref.get_global @{name} : {type_}", type_)
    if not is_constant:
        _use(w, buffer)
    element_of(w, buffer)
    w.forget(lambda value: is_constant and value is buffer)


@generates("func", writes=True)
def returned_buffer(w: Writer) -> None:
    name, type_, results = w.symbol("make"), Type(w.element(), "memref", (w.size(),)), list[Value]()
    with w.function(name, results) as parameters:
        results.append(_filled(w, "alloc", type_))
        _use(w, results[0])
        results += results[:1] * w.chance(0.25)
    given = [w.argument(parameter.type) for parameter in parameters]
    types = [value.type for value in results]
    signature = f"({types_of(given)}) -> ({joined(types)})"
    got = w.ops(f"func.call @{name}({joined(given)}) : {signature}", types)
    buffers = [value for value in got if value.roots]
    _use(w, buffers[0])
    element_of(w, buffers[-1])
    w.forget(lambda value: value in buffers[1:])
    if w.frees:
        w.at_end(lambda: _free(w, got[0]))
