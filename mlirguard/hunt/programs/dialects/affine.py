"""Affine maps, and loop nests whose accesses depend on each other."""

from __future__ import annotations

import math
from collections.abc import Sequence

from mlirguard.hunt.programs.dialects.control import iter_args
from mlirguard.hunt.programs.dialects.flow import carried, condition, finish, gathered
from mlirguard.hunt.programs.dialects.memref import temporary
from mlirguard.hunt.programs.values import INDEX, Value, joined, typed
from mlirguard.hunt.programs.writer import Writer, generates


def _expression(w: Writer, names: Sequence[str], depth: int) -> str:
    if depth == 0:
        return str(w.pick(names))
    left, number = _expression(w, names, depth - 1), w.pick((2, 2, 3, 4, 5, 8))
    if w.chance(0.4):
        other = _expression(w, names, w.number(0, depth - 1)) if w.chance(0.7) else w.number(1, 9)
        return f"({left} {w.pick('+ + -')} {other})"
    return f"({left} {w.pick('* * floordiv ceildiv mod mod')} {number})"


def _applied(w: Writer, results: int) -> str:
    operands = [w.value(INDEX) for _ in range(w.number(1, 3))]
    names = [f"s{position}" for position in range(len(operands))]
    if len(operands) > 1 and w.chance(0.25):
        operands[-1] = w.op(f"arith.addi {w.index_below(5)}, {w.index(1).typed}", INDEX)
        divisor = names[-1]
        names += [
            f"(s0 {w.pick('floordiv mod ceildiv')} {divisor})",
            f"((s0 floordiv {divisor}) * {divisor})",
        ]
    shown = joined(_expression(w, names, w.number(0 if results > 1 else 1, 3)) for _ in range(results))
    return f"affine_map<()[{joined(names[: len(operands)])}] -> ({shown})>()[{joined(operands)}]"


@generates("index")
def apply(w: Writer) -> None:
    w.op(f"affine.apply {_applied(w, 1)}", INDEX)


@generates("index")
def extremum(w: Writer) -> None:
    w.op(f"affine.{w.pick('min max')} {_applied(w, w.number(2, 3))}", INDEX)


@generates("index")
def linearize(w: Writer) -> None:
    basis = [w.size() for _ in range(w.number(2, 3))]
    types = [INDEX] * len(basis)
    parts = [w.index_below(size) for size in basis]
    if w.chance(0.5):
        whole = w.index_below(math.prod(basis)) if w.chance(0.5) else w.value(INDEX)
        bounds = basis[1:] if whole.below is None else basis
        parts = w.ops(f"affine.delinearize_index {whole} into ({joined(bounds)}) : {joined(types)}", types)
    if w.chance(0.8):
        disjoint = "disjoint " * (all(part.below for part in parts) and w.chance(0.6))
        whole = w.op(
            f"affine.linearize_index {disjoint}[{joined(parts)}] by ({joined(basis)}) : index", INDEX
        )
        if w.chance(0.5):
            other = joined(w.shuffled(basis))
            w.ops(f"affine.delinearize_index {whole} into ({other}) : {joined(types)}", types)


def _subscript(w: Writer, size: int, preferred: Value | None) -> str:
    """An affine expression of the loops around that stays from 0 to `size` - 1."""
    counters = w.visible(lambda value: value.affine == "dim" and value.below)
    if not counters or w.chance(0.12):
        return str(w.number(0, size - 1))
    counter = preferred if preferred and w.chance(0.8) else w.pick(counters)
    last, other = (counter.below or 1) - 1, w.pick(counters)
    if last >= size:
        return str(w.pick((f"{counter} mod {size}", f"{counter} floordiv {last // size + 1}")))
    choices = [str(counter)] * 4 + [f"{counter} + {w.number(0, size - 1 - last)}"] * 3
    choices += [f"{size - 1} - {counter}", f"{counter} floordiv 2"]
    if 2 * last < size:
        choices += [f"{counter} * 2"] * 2
    if last + other.below <= size:
        choices.append(f"{counter} + {other}")
    return str(w.pick(choices))


def _place(w: Writer, shape: Sequence[int]) -> str:
    counters = w.visible(lambda value: value.affine == "dim" and value.below)
    aligned = [None] * len(shape) + list[Value | None](counters)
    return f"[{joined(_subscript(w, size, aligned[axis - len(shape)]) for axis, size in enumerate(shape))}]"


def _load(w: Writer, buffer: Value) -> Value:
    return w.op(f"affine.load {buffer}{_place(w, buffer.type.shape)} : {buffer.type}", buffer.type.scalar)


def _store(w: Writer, buffer: Value) -> None:
    value, type_ = gathered(w, buffer.type.scalar), buffer.type
    if w.chance(0.08):
        w.ops(f"memref.store {value}, {buffer}{w.place_in(type_.shape)} : {type_}")
    else:
        w.ops(f"affine.store {value}, {buffer}{_place(w, type_.shape)} : {type_}")


def _range(w: Writer, size: int) -> tuple[Value, str]:
    high = max(size - w.pick((0, 0, 0, 1, 1, 2, size // 2)), 1)
    low, upper = w.pick((0, 0, 0, 0, 0, 0, 1, 1, high)), str(high)
    outer = w.visible(lambda value: value.affine == "dim")
    if w.chance(0.12):
        upper = f"min affine_map<()[s0] -> (s0, {high})>()[{w.argument(INDEX)}]"
    elif outer and w.chance(0.12):
        upper = f"min affine_map<(d0) -> (d0 + {w.number(0, 2)}, {high})>({w.pick(outer)})"
    counter = w.new(INDEX, below=high, affine="dim")
    return counter, f"{counter} = {low} to {upper} step {w.pick((1, 1, 1, 1, 1, 2, 3))}"


def _nest(w: Writer, sizes: Sequence[int], sources: Sequence[Value], target: Value) -> None:
    if not sizes:
        for source in sources:
            _load(w, source)
        w.statements(int(w.chance(0.25)))
        _store(w, target)
        return
    counter, bounds = _range(w, sizes[0])
    with w.block([counter]) as body:
        w.drop(counter)
        _nest(w, sizes[1:], sources, target)
        if w.chance(0.1):
            _nest(w, (), sources[:1], w.some("memref"))
        w.close()
    w.ops(f"affine.for {bounds} {{{body}}}")


@generates("affine", writes=True)
def nest(w: Writer) -> None:
    target = w.some("memref", lambda type_: type_.rank)
    sources = [w.value(target.type) if w.chance(0.7) else w.some("memref") for _ in range(w.number(1, 2))]
    _nest(w, [*target.type.shape, w.size()][: min(target.type.rank + w.chance(0.25), 3)], sources, target)


@generates("affine", writes=True)
def stencil(w: Writer) -> None:
    """Each iteration reads what a neighbour writes."""
    buffer = w.argument(w.type("memref", [w.number(4, 6) for _ in range(w.pick((1, 2, 2, 2)))]))
    counters = [w.new(INDEX, below=size - 1, affine="dim") for size in buffer.type.shape]
    shift = f" + symbol({w.op(f'arith.andi {w.argument(INDEX)}, {w.index(0).typed}', INDEX)})" * (not w.depth)
    extra = w.pick(("", "", "", shift))
    with w.block(counters) as body:
        near = joined(f"{counter} + {w.number(-1, 1)}{extra}" for counter in counters)
        w.op(f"affine.load {buffer}[{near}] : {buffer.type}", buffer.type.scalar)
        w.ops(f"affine.store {gathered(w, buffer.type.scalar)}, {buffer}[{joined(counters)}] : {buffer.type}")
    text = str(body)
    for counter, size in list(zip(counters, buffer.type.shape, strict=True))[::-1]:
        text = f"\naffine.for {counter} = 1 to {size - 1} {{{text}}}\n"
    w.ops(text.strip())


@generates("affine", writes=True)
def producer_and_consumer(w: Writer) -> None:
    source = w.some("memref", lambda type_: 0 < type_.rank < 3)
    type_ = source.type.shaped(source.type.shape)
    middle = temporary(w, type_) if w.chance(0.5) else w.argument(type_)
    _nest(w, type_.shape, [source], middle)
    w.statements(int(w.chance(0.3)))
    for _ in range(w.pick((1, 1, 2))):
        target, is_guarded = w.pick((source, w.argument(type_), w.argument(type_))), w.chance(0.15)
        if not is_guarded:
            _nest(w, type_.shape, [middle], target)
            continue
        flag = condition(w)
        with w.block() as then:
            _nest(w, type_.shape, [middle], target)
        w.ops(f"scf.if {flag} {{{then}}}")


@generates("affine")
def reduction(w: Writer) -> None:
    source = w.some("memref", lambda type_: type_.rank)
    first = [w.value(source.type.scalar), *carried(w)[1:2]]
    types = [value.type for value in first]

    def loop(sizes: Sequence[int], start: Sequence[Value]) -> list[Value]:
        (counter, bounds), names = _range(w, sizes[0]), [w.new(type_) for type_ in types]
        with w.block([counter, *names]) as body:
            w.drop(counter)
            if len(sizes) > 1:
                inner = loop(sizes[1:], names if w.chance(0.8) else first)
                w.ops(f"affine.yield {typed(inner)}")
            else:
                _load(w, source)
                w.statements(int(w.chance(0.3)))
                finish(w, "affine.yield", types)
        return w.ops(f"affine.for {bounds}{iter_args(names, start)} {{{body}}}", types)

    loop(source.type.shape[:2], first)


@generates("affine")
def for_(w: Writer) -> None:
    first, (counter, bounds) = carried(w), _range(w, w.size())
    names = [w.new(value.type) for value in first]
    with w.block([counter, *names]) as body:
        w.statements(w.number(1, 2))
        finish(w, "affine.yield", [value.type for value in first])
    w.ops(f"affine.for {bounds}{iter_args(names, first)} {{{body}}}", [value.type for value in first])


@generates("affine")
def if_(w: Writer) -> None:
    dims = w.visible(lambda value: value.affine == "dim")[-2:]
    symbol = w.existing(lambda value: value.affine == "symbol") or w.argument(INDEX)
    names = [f"d{position}" for position in range(len(dims))]
    tests = joined(
        f"{_expression(w, [*names, *names, 's0'], w.number(0, 2))} - {w.number(0, 3)} {w.pick('>= >= ==')} 0"
        for _ in range(w.number(1, 2))
    )
    types, sides = [value.type for value in carried(w)], []
    for _ in range(2 if types or w.chance(0.4) else 1):
        with w.block() as side:
            w.statements(w.number(0, 1))
            if not types:
                _store(w, w.some("memref"))
            finish(w, "affine.yield", types)
        sides.append(f"{{{side}}}")
    test = f"affine_set<({joined(names)})[s0] : ({tests})>({joined(dims)})[{symbol}]"
    w.ops(f"affine.if {test} -> ({joined(types)}) {' else '.join(sides)}", types)


@generates("affine", writes=True)
def accesses(w: Writer) -> None:
    buffer = w.some("memref")
    for _ in range(w.number(2, 4)):
        w.pick((_load, _store))(w, buffer if w.chance(0.7) else w.some("memref"))


@generates("affine", writes=True)
def vector_accesses(w: Writer) -> None:
    source = w.some("memref", lambda type_: type_.rank and type_.layout is None)
    for _ in range(w.number(1, 2)):
        target, (*rows, size) = w.value(source.type), source.type.shape
        vector = source.type.shaped([w.number(1, size)], kind="vector")
        shape = [*rows, size - vector.count + 1]
        counter, bounds = _range(w, shape[-1])
        with w.block([counter]) as body:
            loaded = w.op(f"affine.vector_load {source}{_place(w, shape)} : {source.type}, {vector}", vector)
            w.ops(f"affine.vector_store {loaded}, {target}{_place(w, shape)} : {target.type}, {vector}")
        w.ops(f"affine.for {bounds} {{{body}}}")
        source = target


@generates("parallel")
def affine_parallel(w: Writer) -> None:
    source = w.some("memref", lambda type_: type_.rank)
    scalar, shape = source.type.scalar, source.type.shape
    counters = [w.new(INDEX, below=size, affine="dim") for size in shape]
    with w.block(counters, pure=True) as body:
        _load(w, source)
        finish(w, "affine.yield", [scalar])
    kind = w.pick("addf maximumf minimumf mulf" if scalar.is_float else "addi muli andi ori")
    steps = joined(w.pick((1, 1, 2)) for _ in shape)
    bounds = f"({joined([0] * len(shape))}) to ({joined(shape)}) step ({steps})"
    w.op(f'affine.parallel ({joined(counters)}) = {bounds} reduce ("{kind}") -> {scalar} {{{body}}}', scalar)
