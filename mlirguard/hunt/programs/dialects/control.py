"""Loops, branches and calls: the scf, cf and func dialects."""

from __future__ import annotations

from collections.abc import Sequence

from mlirguard.hunt.programs.dialects.flow import carried, condition, element_of, finish, gathered, mixed
from mlirguard.hunt.programs.values import BOOL, INDEX, Type, Value, declared, joined, typed, types_of
from mlirguard.hunt.programs.writer import Block, Writer, generates


def loop_range(w: Writer, type_: Type = INDEX) -> tuple[Value, str]:
    """An induction variable, and `%low to %high step %step`."""
    low, step = w.pick((0, 0, 0, 0, 1, 2, -2)), w.pick((1, 1, 1, 2, 3))
    high = w.pick((w.size(), w.size(), w.size(), low, low + 1, 9))
    bounds = [w.constant(type_, number) for number in (low, high, step)]
    if w.chance(0.35):
        least = w.op(f"arith.maxsi {w.value(type_)}, {w.constant(type_, -3).typed}", type_)
        bounds[1] = w.op(f"arith.minsi {least}, {bounds[1].typed}", type_)
    elif w.chance(0.15):
        bounds[1], low = w.argument(type_), -1
    below = max(high, 1) if low >= 0 and type_ == INDEX else None
    return w.new(type_, below=below), "{} to {} step {}".format(*bounds)


def iter_args(inside: Sequence[Value], first: Sequence[Value], word: str = "iter_args") -> str:
    pairs = joined(f"{name} = {value}" for name, value in zip(inside, first, strict=True))
    return f" {word}({pairs}) -> ({types_of(first)})" if first else ""


def _loop(w: Writer, first: Sequence[Value], depth: int) -> list[Value]:
    type_ = INDEX if depth > 1 or w.chance(0.85) else Type(w.pick("i8 i32 i64"))
    (counter, bounds), types = loop_range(w, type_), [value.type for value in first]
    inside = [w.new(each) for each in types]
    # The inner loops' bounds stand outside, as in a perfect nest.
    ranges = [(counter, bounds), *(loop_range(w) for _ in range(depth - 1))]

    def nest(level: int, start: Sequence[Value], names: list[Value]) -> list[Value]:
        with w.block([ranges[level][0], *names]) as body:
            if level + 1 < depth:
                w.ops(f"scf.yield {typed(nest(level + 1, names, [w.new(each) for each in types]))}")
            else:
                w.statements(w.number(1, 2))
                if types and not types[0].kind and w.chance(0.4):
                    mixed(w, names[0], w.pick(w.visible(lambda value: value.type == types[0])))
                finish(w, "scf.yield", types)
        head = f"scf.for {ranges[level][0]} = {ranges[level][1]}{iter_args(names, start)}"
        return w.ops(f"{head}{f' : {type_}' * (type_ != INDEX)} {{{body}}}", types)

    return nest(0, first, inside)


def _side(w: Writer, types: Sequence[Type]) -> Block:
    with w.block() as block:
        w.statements()
        finish(w, "scf.yield", types)
    return block


@generates("scf")
def for_(w: Writer) -> None:
    _loop(w, carried(w), 1)


@generates("scf")
def loop_nest(w: Writer) -> None:
    _loop(w, carried(w), w.pick((2, 2, 3)))


@generates("scf")
def if_(w: Writer) -> None:
    flag, types = condition(w), [value.type for value in carried(w)]
    for _ in range(w.pick((1, 1, 2))):
        then = _side(w, types)
        otherwise = f" else {{{_side(w, types)}}}" if types or w.chance(0.4) else ""
        w.ops(f"scf.if {flag} -> ({joined(types)}) {{{then}}}{otherwise}", types)


@generates("scf")
def index_switch(w: Writer) -> None:
    key, types = w.value(INDEX), [value.type for value in carried(w)]
    cases = "".join(f" case {n} {{{_side(w, types)}}}" for n in w.shuffled((0, 1, 2, 5))[: w.number(1, 2)])
    results = f" -> {joined(types)}" if types else ""
    w.ops(f"scf.index_switch {key}{results}{cases} default {{{_side(w, types)}}}", types)


@generates("scf")
def while_(w: Writer) -> None:
    counting = Type(w.pick("index i32"))
    first = [w.constant(counting, w.number(0, 1)), *carried(w)]
    limit, step = w.constant(counting, w.size()), w.constant(counting, w.number(1, 3))
    before, counts_early = [w.new(value.type) for value in first], w.chance(0.4)
    with w.block(before) as test:
        more = w.op(f"arith.cmpi {w.pick('slt ult sle')}, {before[0]}, {limit.typed}", BOOL)
        count = before[0]
        if counts_early and w.chance(0.5):
            with w.block() as then:
                w.ops(f"scf.yield {w.op(f'arith.addi {count}, {step.typed}', counting).typed}")
            otherwise = f"\nscf.yield {w.value(counting).typed}\n"
            count = w.op(f"scf.if {more} -> {counting} {{{then}}} else {{{otherwise}}}", counting)
        elif counts_early:
            count = w.op(f"arith.addi {count}, {step.typed}", counting)
        w.statements(w.number(0, 1))
        passed = [count, *(w.value(value.type) for value in first[1:])]
        passed = w.shuffled(
            passed + [w.pick((*passed, count, before[0], more)) for _ in range(w.number(0, 2))]
        )
        w.close()
        w.ops(f"scf.condition({more}) {typed(passed)}")
    after = [w.new(value.type) for value in passed]
    with w.block(after) as body:
        count = w.pick([name for name, value in zip(after, passed, strict=True) if value is count])
        w.statements()
        following = [w.value(value.type) for value in first[1:]]
        count = count if counts_early else w.op(f"arith.addi {count}, {step.typed}", counting)
        w.close()
        w.ops(f"scf.yield {typed([count, *following])}")
    pairs = joined(f"{name} = {value}" for name, value in zip(before, first, strict=True))
    head = f"scf.while ({pairs}) : ({types_of(first)}) -> ({types_of(passed)})"
    w.ops(f"{head} {{{test}}} do {{\n^bb0({declared(after)}):{body}}}", [value.type for value in passed])


@generates("scf")
def execute_region(w: Writer) -> None:
    types = [value.type for value in carried(w)]
    with w.block() as body:
        if w.chance(0.5):
            w.statements()
        else:
            _diamond(w)
        finish(w, "scf.yield", types)
    w.ops(f"scf.execute_region -> ({joined(types)}) {{{body}}}", types)


@generates("parallel", writes=True)
def parallel(w: Writer) -> None:
    """One loop or two over the same range, in which each iteration writes an element of its own."""
    first = w.some("memref", lambda type_: type_.rank)
    shape = first.type.shape
    lows = [w.number(0, size > 1) * w.chance(0.3) for size in shape]
    steps = [w.pick((1, 1, 2, 3)) for _ in shape]
    ranges = [joined(map(w.index, numbers)) for numbers in (lows, shape, steps)]
    source, target, is_forall = w.argument(first.type), first, w.chance(0.3)
    for _ in range(w.number(1, 2)):
        counters = [w.new(INDEX, below=size) for size in shape]
        with w.block(counters, pure=True) as body:
            own = f"[{joined(counters)}]"
            place = own if w.chance(0.6) else w.place_in(shape)
            w.op(f"memref.load {source}{place} : {source.type}", first.type.scalar)
            w.statements(w.number(0, 1))
            w.ops(f"memref.store {gathered(w, first.type.scalar)}, {target}{own} : {target.type}")
        name = "scf.forall" if is_forall else "scf.parallel"
        w.ops("{} ({}) = ({}) to ({}) step ({}) {{{}}}".format(name, joined(counters), *ranges, body))
        source, target = w.pick(((target, source), (target, w.argument(first.type))))


@generates("parallel")
def parallel_reduction(w: Writer) -> None:
    first = w.value(w.pick("i32 i64 i8 f32"))
    ranges = [loop_range(w) for _ in range(w.number(1, 2))]
    bounds = [joined(text.split()[position] for _, text in ranges) for position in (0, 2, 4)]
    counters = [counter for counter, _ in ranges]
    left, right = w.new(first.type), w.new(first.type)
    with w.block([left, right]) as combiner:
        name = w.pick("maximumf minimumf addf" if first.type.is_float else "addi muli andi ori maxsi minui")
        w.ops(f"scf.reduce.return {w.op(f'arith.{name} {left}, {right.typed}', first.type).typed}")
    with w.block(counters, pure=True) as body:
        w.statements(w.number(0, 1))
        part = gathered(w, first.type)
        w.ops(f"scf.reduce({part.typed}) {{\n^bb0({declared([left, right])}):{combiner}}}")
    head = "scf.parallel ({}) = ({}) to ({}) step ({})".format(joined(counters), *bounds)
    w.op(f"{head} init({first}) -> {first.type} {{{body}}}", first.type)


def _jump(label: str, values: Sequence[Value]) -> str:
    return f"{label}({typed(values)})" if values else label


def _land(w: Writer, label: str, types: Sequence[Type]) -> list[Value]:
    names = [w.new(type_) for type_ in types]
    w.ops(f"{label}({declared(names)}):")
    w.adopt(names)
    return names


def _diamond(w: Writer) -> None:
    first = carried(w)
    types, join = [value.type for value in first], w.symbol("^bb")
    labels = [w.symbol("^bb") for _ in range(w.number(1, 3))]
    targets = w.shuffled(
        [_jump(label, [w.value(t) for t in types]) for label in labels] + [_jump(join, first)]
    )
    if len(targets) == 2:
        w.ops(f"cf.cond_br {condition(w)}, {joined(targets)}")
    else:
        cases = joined(f"{number}: {target}" for number, target in enumerate(targets[1:]))
        w.ops(f"cf.switch {w.value('i32').typed}, [default: {targets[0]}, {cases}]")
    for label in labels:
        with w.block() as side:
            _land(w, label, types)
            w.statements()
            w.ops(f"cf.br {_jump(join, finish(w, '', types))}")
        w.ops(str(side))
    _land(w, join, types)


@generates("cf")
def branches(w: Writer) -> None:
    (execute_region if w.depth else _diamond)(w)


@generates("cf")
def back_edge(w: Writer) -> None:
    if w.depth:
        return
    first, limit, head, end = carried(w), w.size(), w.symbol("^bb"), w.symbol("^bb")
    types = [value.type for value in first]
    w.ops(f"cf.br {_jump(head, [w.index(0), *first])}")
    with w.block() as body:
        counter = _land(w, head, [INDEX, *types])[0]
        w.statements(w.number(1, 2))
        following = finish(w, "", types)
        count = w.op(f"arith.addi {counter}, {w.index(1).typed}", INDEX)
        more = w.op(f"arith.cmpi ult, {count}, {w.index(limit).typed}", BOOL)
        w.ops(f"cf.cond_br {more}, {_jump(head, [count, *following])}, {_jump(end, following)}")
    w.ops(str(body))
    _land(w, end, types)


@generates("func", writes=True)
def call(w: Writer) -> None:
    name, results = w.symbol("callee"), list[Value]()
    with w.function(name, results) as parameters:
        w.statements(w.number(1, 2))
        if w.chance(0.3):
            w.argument(w.type(""))
        # A result may be an argument, or the same as another result.
        returned = w.existing(lambda value: not value.roots) or w.value(w.element())
        results += [returned] * w.number(1, 2)
    types = [value.type for value in results]
    for _ in range(w.number(1, 2)):
        given: list[Value] = []
        for parameter in parameters:
            value = w.value(parameter.type)
            given.append(w.argument(value.type) if any(value.roots & v.roots for v in given) else value)
        got = w.ops(f"func.call @{name}({joined(given)}) : ({types_of(given)}) -> ({joined(types)})", types)
    if got[0].type.kind == "tensor" and w.chance(0.6):
        place = w.place_in(got[0].type.shape)
        w.op(f"tensor.insert {w.value(got[0].type.scalar)} into {got[0]}{place} : {got[0].type}", got[0].type)
    if w.chance(0.3):
        element_of(w, got[-1])
        w.drop(w.pick(got))
