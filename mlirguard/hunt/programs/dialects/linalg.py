"""linalg.generic on tensors and on buffers: unusual maps, and bodies that read their surroundings."""

from __future__ import annotations

from collections.abc import Sequence

from mlirguard.hunt.programs.dialects.flow import converted, element_of, gathered, mixed
from mlirguard.hunt.programs.dialects.tensor import destination
from mlirguard.hunt.programs.values import INDEX, Type, Value, affine_map, declared, joined, typed
from mlirguard.hunt.programs.writer import Block, Writer, generates

Access = tuple[Value, Sequence[int | str]]


def storage(w: Writer) -> str:
    """Whether the next op works on tensors or on buffers: as the program has so far."""
    kinds = [value.type.kind for value in w.visible(lambda value: value.type.kind in ("tensor", "memref"))]
    return "tensor" if w.is_pure else kinds[-1] if kinds else str(w.pick("tensor tensor tensor memref"))


def operand(
    w: Writer, kind: str, shape: Sequence[int], element: str = "", apart: Sequence[Value] = ()
) -> Value:
    """Of that shape. A buffer does not overlap those `apart`."""
    wanted = (kind, tuple(shape), element or w.element())
    taken = frozenset().union(*(value.roots for value in apart))
    found = w.existing(
        lambda v: (v.type.kind, v.type.shape, v.type.element) == wanted and not v.roots & taken
    )
    return found or w.fresh(w.type(*wanted))


def output(
    w: Writer, kind: str, shape: Sequence[int], element: str = "", apart: Sequence[Value] = ()
) -> Value:
    """For an op that does not read it."""
    if kind == "memref":
        return operand(w, kind, shape, element, apart)
    like = [value.type for value in apart if value.type.shape == tuple(shape) and value.type.kind]
    return destination(
        w, Type(element or w.element(), kind, tuple(shape), like[0].dynamic if like else frozenset())
    )


def results_of(outputs: Sequence[Value]) -> list[Type]:
    return [value.type for value in outputs if value.type.kind == "tensor"]


def combiner(w: Writer, total: Value, part: Value) -> Value:
    names = (
        "addf addf mulf maximumf minimumf maxnumf"
        if total.type.is_float
        else "addi addi addi muli maxsi minui andi xori subi"
    )
    name, (left, right) = w.pick(names), w.shuffled((total, part))
    flags = " overflow<nsw>" * (name == "addi" and w.chance(0.15))
    return w.op(f"arith.{name} {left}, {right}{flags} : {total.type}", total.type)


def _space(w: Writer, kind: str) -> list[int]:
    like = w.existing(
        lambda value: value.type.kind == kind and 0 < value.type.rank < 4 and value.type.count < 150
    )
    return list(like.type.shape if like else w.type(kind).shape)


def _input(w: Writer, kind: str, sizes: Sequence[int], unusual: float) -> Access:
    axes = list(range(len(sizes)))
    if w.chance(0.4):
        axes = w.shuffled(axes)[: w.number(0, len(axes))]
    results: list[int | str] = list(axes)
    shape = [sizes[axis] for axis in axes]
    if axes and w.chance(unusual):
        position, other = w.number(0, len(axes) - 1), w.number(0, len(sizes) - 1)
        name, size = f"d{axes[position]}", shape[position]
        results[position], shape[position] = w.pick(
            (
                (f"{size - 1} - {name}", size),
                (f"{name} * 2", size * 2),
                (f"{name} + 1", size + 1),
                (f"{name} floordiv 2", (size + 1) // 2),
                (f"{name} mod 2", 2),
                (f"{name} + d{other}", size + sizes[other] - 1),
                (f"d{other}", sizes[other]),
                ("0", 1),
                ("1", 2),
            )
        )
    return operand(w, kind if axes or w.chance(0.6) else "", shape), results


def _emit(
    w: Writer,
    kinds: Sequence[str],
    inputs: Sequence[Access],
    outputs: Sequence[Access],
    names: Sequence[Value],
    body: Block,
) -> list[Value]:
    maps = joined(affine_map(len(kinds), results) for _, results in (*inputs, *outputs))
    iterators = joined(f'"{kind}"' for kind in kinds)
    read, written = ([value for value, _ in accesses] for accesses in (inputs, outputs))
    head = f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{iterators}]}}"
    operands = f"{f' ins({typed(read)})' * bool(read)} outs({typed(written)})"
    types = results_of(written)
    arrow = f" -> ({joined(types)})" * bool(types)
    return w.ops(f"{head}{operands} {{\n^bb0({declared(names)}):{body}}}{arrow}", types)


def _counters(w: Writer, sizes: Sequence[int], share: float) -> list[Value]:
    chosen = [(axis, size) for axis, size in enumerate(sizes) if w.chance(share)]
    return [w.op(f"linalg.index {axis} : index", INDEX, below=size) for axis, size in chosen]


def _elementwise(w: Writer, unusual: float, indexed: float, inside: int) -> None:
    kind = storage(w)
    sizes = _space(w, kind)
    inputs = [_input(w, kind, sizes, unusual) for _ in range(w.pick((0, 1, 1, 1, 2, 2, 3)))]
    outputs: list[Access] = []
    for _ in range(w.pick((1, 1, 1, 2))):
        order = w.shuffled(range(len(sizes))) if w.chance(0.2) else list(range(len(sizes)))
        others = [value for value, _ in (*inputs, *outputs)]
        outputs.append((output(w, kind, [sizes[axis] for axis in order], apart=others), order))
    if len(inputs) == 1 and inputs[0][0].type.kind and inputs[0][1] == outputs[0][1] and w.chance(0.35):
        outputs[0] = inputs[0]
    names = [w.new(value.type.scalar) for value, _ in (*inputs, *outputs)]
    # An output's old value may be read unless the output is empty.
    readable = [n for n, (value, _) in zip(names, (*inputs, *outputs), strict=True) if value in w.visible()]
    offered = [name for name in readable if w.chance(0.85 if name in names[: len(inputs)] else 0.25)]
    with w.block(offered, pure=True) as body:
        _counters(w, sizes, indexed)
        w.statements(inside)
        first = gathered(w, outputs[0][0].type.scalar)
        handed = [first, *(w.value(value.type.scalar) for value, _ in outputs[1:])]
        w.ops(f"linalg.yield {typed(handed)}")
    _emit(w, ["parallel"] * len(sizes), inputs, outputs, names, body)


@generates("linalg")
def elementwise(w: Writer) -> None:
    _elementwise(w, 0, 0.1, 0)


@generates("linalg")
def unusual_maps(w: Writer) -> None:
    _elementwise(w, 0.7, 0.1, 0)


@generates("linalg")
def rich_body(w: Writer) -> None:
    _elementwise(w, 0.05, 0.7, w.number(1, 2))


@generates("linalg")
def one_op_body(w: Writer) -> None:
    """Nearly a named op."""
    kind, element = storage(w), w.pick((w.element(), w.floating(), w.integer()))
    sizes, scalar = _space(w, kind), Type(element)
    axes = list(range(len(sizes)))
    inputs: list[Access] = []
    for _ in range(w.number(1, 2)):
        order = axes if w.chance(0.7) else w.shuffled(axes)[w.number(0, 1) :]
        inputs.append((operand(w, kind, [sizes[axis] for axis in order], element), order))
    target = operand(w, kind, sizes, element, [value for value, _ in inputs])
    if all(order == axes for _, order in inputs) and w.chance(0.3):
        target = inputs[0][0]
    names = [w.new(scalar) for _ in range(len(inputs) + 1)]
    outside = w.value(scalar)
    left, right = w.shuffled(names[:2]) if w.chance(0.6) else (w.pick((*names, outside)) for _ in range(2))
    with w.block(names, pure=True) as body:
        if w.chance(0.25):
            result = w.pick((left, outside))
        elif scalar.is_float and w.chance(0.4):
            result = w.op(
                f"{w.pick('math.exp math.absf math.ceil math.tanh arith.negf')} {left.typed}", scalar
            )
        else:
            name = w.pick(
                "addf subf mulf divf maximumf minnumf"
                if scalar.is_float
                else "addi subi muli maxsi maxui minui andi ori xori"
            )
            result = w.op(f"arith.{name} {left}, {right.typed}", scalar)
        w.ops(f"linalg.yield {result.typed}")
    _emit(w, ["parallel"] * len(sizes), inputs, [(target, axes)], names, body)


@generates("linalg")
def lookup(w: Writer) -> None:
    """The body computes an index into a tensor from outside."""
    sizes = [w.size() for _ in range(w.number(1, 2))]
    table = w.fresh(Type(w.element(), "tensor", (w.size(), 2 * max(sizes) + 1)[-w.number(1, 2) :]))
    target, name = output(w, "tensor", sizes), w.new(table.type.scalar)
    with w.block(pure=True) as body:
        counter = w.pick(counters := _counters(w, sizes, 1))
        other = w.pick((*counters, w.index(1), w.index(2)))
        w.drop(*w.unused())
        step = w.pick(
            (
                f"addi {counter}, {other}",
                f"muli {counter}, {w.index(2)}",
                f"subi {w.index(max(sizes))}, {counter}",
            )
        )
        place = [*map(w.index_below, table.type.shape[:-1]), w.op(f"arith.{step} : index", INDEX)]
        element = w.op(f"tensor.extract {table}[{joined(place)}] : {table.type}", name.type)
        w.ops(f"linalg.yield {element.typed}")
    _emit(w, ["parallel"] * len(sizes), [], [(target, range(len(sizes)))], [name], body)


@generates("linalg")
def reduction(w: Writer) -> None:
    kind = storage(w)
    sizes = _space(w, kind)
    axes = list(range(len(sizes)))
    kept = sorted(w.shuffled(axes)[: w.number(0, len(axes) - 1)])
    inputs = [(operand(w, kind, sizes), axes), *[_input(w, kind, sizes, 0.15) for _ in range(w.chance(0.4))]]
    outputs: list[Access] = []
    for _ in range(w.pick((1, 1, 1, 2))):
        order = w.shuffled(kept) if w.chance(0.2) else kept
        others = [value for value, _ in (*inputs, *outputs)]
        outputs.append((operand(w, kind, [sizes[axis] for axis in order], apart=others), order))
    names = [w.new(value.type.scalar) for value, _ in (*inputs, *outputs)]
    with w.block(names[: len(inputs)], pure=True) as body:
        _counters(w, sizes, 0.12)
        part = gathered(w, names[-1].type)
        w.ops(f"linalg.yield {typed([combiner(w, total, part) for total in names[len(inputs) :]])}")
    _emit(w, ["parallel" if axis in kept else "reduction" for axis in axes], inputs, outputs, names, body)


@generates("linalg")
def contraction(w: Writer) -> None:
    """Nearly a matmul."""
    kind, sizes = storage(w), [w.size() for _ in range(3)]
    narrow, wide = w.pick((("i8", "i32"), ("i1", "i1"), ("f16", "f32"), *[(w.element(),) * 2] * 3))
    maps = [order if w.chance(0.8) else order[::-1] for order in ([0, 2], [2, 1], [0, 1])]
    inputs = [(operand(w, kind, [sizes[axis] for axis in order], narrow), order) for order in maps[:2]]
    target = operand(w, kind, [sizes[axis] for axis in maps[2]], wide, [value for value, _ in inputs])
    names = [w.new(Type(each)) for each in (narrow, narrow, wide)]
    suffix = "f" if target.type.is_float else "i"
    with w.block(pure=True) as body:
        left, right = (converted(w, name, wide) for name in names[:2])
        part = (
            w.op(f"arith.mul{suffix} {left}, {right.typed}", wide)
            if w.chance(0.85)
            else mixed(w, left, right)
        )
        if w.chance(0.15):
            part = w.op(f"arith.sub{suffix} {w.value(wide)}, {part.typed}", wide)
        total = (
            w.op(f"arith.add{suffix} {names[2]}, {part.typed}", wide)
            if w.chance(0.8)
            else combiner(w, names[2], part)
        )
        w.ops(f"linalg.yield {total.typed}")
    _emit(w, ["parallel", "parallel", "reduction"], inputs, [(target, maps[2])], names, body)
    if w.chance(0.1):
        element_of(w, target)
