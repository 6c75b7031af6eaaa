"""Writes the StableHLO ops that its own lowering to linalg leaves alone with loops and simpler ops."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Sequence

from mlirguard.ir.bindings import Module, Op, Value, children, context, ir, walk
from mlirguard.ir.editing import Replacements
from mlirguard.ir.structure import body, terminator

# Stands for a region of the op that is being replaced.
_REGION = "mlirguard.region"


class _Writer:
    """The body of a function that does what `op` does. Its arguments are %a0, %a1 and so on."""

    def __init__(self, op: Op) -> None:
        self.op, self._count = op, 0
        self.lines: list[str] = []
        self.arguments = [f"%a{n}" for n in range(len(op.operands))]
        self.types = [value.type for value in op.operands]
        self.results = [value.type for value in op.results]

    def names(self, count: int) -> list[str]:
        self._count += count
        return [f"%v{n}" for n in range(self._count - count, self._count)]

    def several(self, count: int, text: str) -> list[str]:
        names = self.names(count)
        self.lines.append(f"{_list(names)} = {text}" if names else text)
        return names

    def __call__(self, text: str) -> str:
        return self.several(1, text)[0]

    def index(self, number: int) -> str:
        return self(f"arith.constant {number} : index")

    def size(self, position: int, axis: int) -> str:
        return self(f"tensor.dim %a{position}, {self.index(axis)} : {self.types[position]}")

    def end(self, values: Sequence[str], types: Sequence[object], then: str = "}") -> None:
        self.lines += [f"scf.yield {_list(values)} : {_list(types)}" if values else "scf.yield", then]

    def region(self, number: int, arguments: Sequence[str] = ()) -> list[str]:
        block = body(self.op, number)
        given = [value.type for value in terminator(block).operands]
        signature = f"({_list(value.type for value in block.arguments)}) -> ({_list(given)})"
        return self.several(
            len(given), f'"{_REGION}"({_list(arguments)}) {{number = {number}}} : {signature}'
        )

    def on_scalars(self, scalars: Sequence[str]) -> list[str]:
        block = body(self.op)
        pairs = zip(scalars, block.arguments, strict=True)
        results = self.region(0, [self(f"tensor.from_elements {x} : {value.type}") for x, value in pairs])
        given = zip(results, terminator(block).operands, strict=True)
        return [self(f"tensor.extract {x}[] : {value.type}") for x, value in given]

    def read(self, tensors: Sequence[str], at: Sequence[str], types: Sequence[object]) -> list[str]:
        return [self(f"tensor.extract {x}[{_list(at)}] : {t}") for x, t in zip(tensors, types, strict=True)]

    def written(self, tensors: Sequence[str], at: Sequence[str], scalars: Sequence[str]) -> list[str]:
        each = zip(scalars, tensors, self.results, strict=True)
        return [self(f"tensor.insert {x} into {tensor}[{_list(at)}] : {t}") for x, tensor, t in each]

    def loops(
        self, sizes: Sequence[str], carried: list[str], inside: _Body, at: Sequence[str] = ()
    ) -> list[str]:
        if not sizes:
            return inside(list(at), carried)
        step, *own = self.names(1 + len(carried))
        bounds = f"{step} = {self.index(0)} to {sizes[0]} step {self.index(1)}"
        starts = _list(f"{a} = {b}" for a, b in zip(own, carried, strict=True))
        results = self.several(
            len(own), f"scf.for {bounds} iter_args({starts}) -> ({_list(self.results)}) {{"
        )
        self.end(self.loops(sizes[1:], own, inside, [*at, step]), self.results)
        return results

    def choice(
        self, condition: str, taken: Callable[[], list[str]], other: Callable[[], list[str]]
    ) -> list[str]:
        results = self.several(len(self.results), f"scf.if {condition} -> ({_list(self.results)}) {{")
        self.end(taken(), self.results, "} else {")
        self.end(other(), self.results)
        return results


_Body = Callable[[list[str], list[str]], list[str]]


def _list(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def _while(write: _Writer) -> list[str]:
    before, after, types = write.names(len(write.types)), write.names(len(write.types)), _list(write.types)
    starts = _list(f"{a} = {b}" for a, b in zip(before, write.arguments, strict=True))
    results = write.several(len(before), f"scf.while ({starts}) : ({types}) -> ({types}) {{")
    goes_on = write(f"tensor.extract {write.region(0, before)[0]}[] : tensor<i1>")
    arguments = _list(f"{name}: {type_}" for name, type_ in zip(after, write.types, strict=True))
    write.lines.append(f"scf.condition({goes_on}) {_list(before)} : {types} }} do {{ ^bb0({arguments}):")
    write.end(write.region(1, after), write.types)
    return results


def _if(write: _Writer) -> list[str]:
    condition = write("tensor.extract %a0[] : tensor<i1>")
    return write.choice(condition, lambda: write.region(0), lambda: write.region(1))


def _case(write: _Writer, number: int = 0) -> list[str]:
    if number == len(write.op.regions) - 1:
        return write.region(number)
    index, own = write("tensor.extract %a0[] : tensor<i32>"), write(f"arith.constant {number} : i32")
    is_own = write(f"arith.cmpi eq, {index}, {own} : i32")
    return write.choice(is_own, lambda: write.region(number), lambda: _case(write, number + 1))


def _scatter(write: _Writer) -> list[str]:
    count, text = len(write.results), str(write.op.attributes["scatter_dimension_numbers"])

    def field(name: str) -> list[int]:
        found = re.search(rf"\b{name} = (\[.*?\]|\d+)", text)
        return [int(each) for each in re.findall(r"\d+", found[1])] if found else []

    window, vector_axis = field("update_window_dims"), sum(field("index_vector_dim"))
    given, rank = write.types[count], write.results[0].rank
    wide = ir.RankedTensorType.get(
        given.shape, ir.IntegerType.get_signless(64, context()), loc=write.op.location
    )
    indices = write(f"stablehlo.convert %a{count} : ({given}) -> {wide}")
    dropped = field("inserted_window_dims") + field("input_batching_dims")

    def update(at: list[str], results: list[str]) -> list[str]:
        batch = [index for axis, index in enumerate(at) if axis not in window]
        place = [write.index(0)] * rank
        for axis, source in zip((a for a in range(rank) if a not in dropped), window, strict=True):
            place[axis] = at[source]
        for axis, source in zip(
            field("input_batching_dims"), field("scatter_indices_batching_dims"), strict=True
        ):
            place[axis] = batch[source - (source > vector_axis)]
        for number, axis in enumerate(field("scatter_dims_to_operand_dims")):
            part = [write.index(number)] * (vector_axis < given.rank)
            (start,) = write.read([indices], batch[:vector_axis] + part + batch[vector_axis:], [wide])
            start = write(f"arith.index_cast {start} : i64 to index")
            place[axis] = write(f"arith.addi {start}, {place[axis]} : index")
        inside = write("arith.constant true")
        for axis, index in enumerate(place):
            fits = write(f"arith.cmpi ult, {index}, {write.size(0, axis)} : index")
            inside = write(f"arith.andi {inside}, {fits} : i1")

        def combined() -> list[str]:
            new = write.read(write.arguments[count + 1 :], at, write.types[count + 1 :])
            return write.written(
                results, place, write.on_scalars(write.read(results, place, write.results) + new)
            )

        return write.choice(inside, combined, lambda: results)

    sizes = [write.size(count + 1, axis) for axis in range(write.types[-1].rank)]
    return write.loops(sizes, write.arguments[:count], update)


def _sort(write: _Writer) -> list[str]:
    """A bubble sort, which is stable."""
    rank, attributes = write.types[0].rank, write.op.attributes
    axis = (attributes["dimension"].value if "dimension" in attributes else -1) % rank
    sizes, one = [write.size(0, each) for each in range(rank)], write.index(1)
    sizes[axis] = write(f"arith.subi {sizes[axis]}, {one} : index")

    def order(at: list[str], results: list[str]) -> list[str]:
        low, high = at[1:], at[1:]
        high[axis] = write(f"arith.addi {low[axis]}, {one} : index")
        first, second = write.read(results, low, write.types), write.read(results, high, write.types)
        (swaps,) = write.on_scalars([x for pair in zip(second, first, strict=True) for x in pair])
        return write.choice(
            swaps, lambda: write.written(write.written(results, low, second), high, first), lambda: results
        )

    return write.loops([sizes[axis], *sizes], write.arguments, order)


def _dimension_size(write: _Writer) -> list[str]:
    size = write(f"arith.index_cast {write.size(0, write.op.attributes['dimension'].value)} : index to i32")
    return [write(f"tensor.from_elements {size} : tensor<i32>")]


def _shape_operand(write: _Writer) -> str:
    """Operand 1, as a tensor of indices."""
    given, rank = write.types[1], write.results[0].rank
    if isinstance(given.element_type, ir.IndexType):
        return "%a1"
    wide = write(f"stablehlo.convert %a1 : ({given}) -> tensor<{rank}xi64>")
    return write(f"arith.index_cast {wide} : tensor<{rank}xi64> to tensor<{rank}xindex>")


def _dynamic_reshape(write: _Writer) -> list[str]:
    source, (result,), shape = write.types[0], write.results, _shape_operand(write)
    return [write(f"tensor.reshape %a0({shape}) : ({source}, tensor<{result.rank}xindex>) -> {result}")]


def _dynamic_broadcast(write: _Writer) -> list[str]:
    """Only a run tells whether an axis of dynamic size is 1, and so repeated."""
    source, (result,), given, sizes = write.types[0], write.results, _shape_operand(write), []
    for axis in filter(result.is_dynamic_dim, range(result.rank)):
        sizes += write.read([given], [write.index(axis)], [f"tensor<{result.rank}xindex>"])
    at, place = write.names(result.rank), []
    made = write(f"tensor.generate {_list(sizes)} {{ ^bb0({_list(f'{index}: index' for index in at)}):")
    for axis, target in enumerate(write.op.attributes["broadcast_dimensions"]):
        repeats = write(f"arith.cmpi eq, {write.size(0, axis)}, {write.index(1)} : index")
        place.append(write(f"arith.select {repeats}, {write.index(0)}, {at[target]} : index"))
    (element,) = write.read(["%a0"], place, [source])
    write.lines.append(f"tensor.yield {element} : {result.element_type} }} : {result}")
    return [made]


def _batch_norm(write: _Writer) -> list[str]:
    """As the specification decomposes it."""
    whole, row, attributes = *write.types[:2], write.op.attributes
    axis, scalar = attributes["feature_index"].value, f"tensor<{row.element_type}>"

    def spread(x: str) -> str:
        return write(f"stablehlo.broadcast_in_dim {x}, dims = [{axis}] : ({row}) -> {whole}")

    def mean_of(x: str) -> str:
        zero = write(f"stablehlo.constant dense<0.0> : {scalar}")
        others = [each for each in range(whole.rank) if each != axis]
        total = write(
            f"stablehlo.reduce({x} init: {zero}) applies stablehlo.add across dimensions = {others}"
            f" : ({whole}, {scalar}) -> {row}"
        )
        count = write(f"stablehlo.constant dense<{math.prod(whole.shape[n] for n in others)}.0> : {row}")
        return write(f"stablehlo.divide {total}, {count} : {row}")

    trains = len(write.results) > 1
    mean = mean_of("%a0") if trains else "%a3"
    x = write(f"stablehlo.subtract %a0, {spread(mean)} : {whole}")
    variance = mean_of(write(f"stablehlo.multiply {x}, {x} : {whole}")) if trains else "%a4"
    epsilon = write(f"stablehlo.constant dense<{attributes['epsilon'].value:.17e}> : {row}")
    deviation = write(f"stablehlo.sqrt {write(f'stablehlo.add {variance}, {epsilon} : {row}')} : {row}")
    for name, operand in (("divide", deviation), ("multiply", "%a1"), ("add", "%a2")):
        x = write(f"stablehlo.{name} {x}, {spread(operand)} : {whole}")
    return [x, mean, variance][: len(write.results)]


def _is_static(op: Op) -> bool:
    return all(value.type.has_static_shape for value in (*op.operands, *op.results))


_WRITERS: dict[str, Callable[[_Writer], list[str]]] = {
    "stablehlo.while": _while,
    "stablehlo.if": _if,
    "stablehlo.case": _case,
    "stablehlo.scatter": _scatter,
    "stablehlo.sort": _sort,
    "stablehlo.optimization_barrier": lambda write: write.arguments,
    "stablehlo.custom_call": lambda write: write.arguments,
    "stablehlo.get_dimension_size": _dimension_size,
    "stablehlo.dynamic_reshape": _dynamic_reshape,
    "stablehlo.dynamic_broadcast_in_dim": _dynamic_broadcast,
    "stablehlo.batch_norm_inference": _batch_norm,
    "stablehlo.batch_norm_training": _batch_norm,
}
_ONLY_IF: dict[str, Callable[[Op], bool]] = {
    "stablehlo.custom_call": lambda op: (
        op.attributes["call_target_name"].value == "Sharding" and len(op.operands) == len(op.results)
    ),
    "stablehlo.dynamic_broadcast_in_dim": lambda op: not op.operands[0].type.has_static_shape,
    "stablehlo.batch_norm_inference": _is_static,
    "stablehlo.batch_norm_training": _is_static,
}


def write_as_loops(module: Module) -> None:
    replace = Replacements()
    for op in reversed(walk(module.operation)):
        if op.name in _WRITERS and _ONLY_IF.get(op.name, lambda _: True)(op):
            write = _Writer(op)
            results = _WRITERS[op.name](write)
            replace(op, _spliced(write, results, replace))
    replace.finish()


def _spliced(write: _Writer, results: list[str], replace: Replacements) -> list[Value]:
    op = write.op
    arguments = _list(f"{name}: {type_}" for name, type_ in zip(write.arguments, write.types, strict=True))
    ending = f"func.return {_list(results)} : {_list(write.results)}" if results else "func.return"
    text = "\n".join([f"func.func @f({arguments}) -> ({_list(write.results)}) {{", *write.lines, ending, "}"])
    holder = ir.Module.parse(text, context())
    (function,) = children(holder.body)
    function.move_before(op)
    inside = walk(function)
    for inner in inside:
        inner.location = op.location
    for inner in inside:
        if inner.name == _REGION:
            replace(inner, _inlined(body(op, inner.attributes["number"].value), inner))
    values = _inlined(body(function), op)
    replace(function)
    return values


def _inlined(block: ir.Block, call: Op) -> list[Value]:
    """Move the block's ops to before `call`, whose operands they take, and give what the block yields."""
    for argument, operand in zip(block.arguments, call.operands, strict=True):
        argument.replace_all_uses_with(operand)
    *ops, last = children(block)
    for inner in ops:
        inner.move_before(call)
    return list(last.operands)
