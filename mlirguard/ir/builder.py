"""Short ways to write ops. All of it needs an insertion point and a location in force: see `at`."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

from mlirguard.ir.bindings import Attribute, Block, Op, Type, Value, children, context, ir, walk

# An index that may be known while compiling.
Index: TypeAlias = Any


@functools.cache
def type_(text: str) -> Type:
    return ir.Type.parse(text, context())


@functools.cache
def attribute(text: str) -> Attribute:
    return ir.Attribute.parse(text, context())


@contextlib.contextmanager
def at(op: Op) -> Iterator[None]:
    """Write before `op`, at its location."""
    with ir.InsertionPoint(op), op.location:
        yield


def create(name: str, operands: Sequence[Value] = (), results: Sequence[Type] = (), **attributes: Any) -> Op:
    return ir.Operation.create(name, results, operands, attributes).operation


def value(name: str, operands: Sequence[Value], result: Type, **attributes: Any) -> Value:
    return ir.Operation.create(name, [result], operands, attributes).result


def segments(*sizes: int) -> Attribute:
    return ir.DenseI32ArrayAttr.get(sizes)


def constant(number: int, type_name: str = "index") -> Value:
    return value("arith.constant", (), type_(type_name), value=ir.IntegerAttr.get(type_(type_name), number))


def filled(like: Type, element: Attribute) -> Value:
    """A constant of a scalar type, or a vector with it in every lane."""
    content = ir.DenseElementsAttr.get_splat(like, element) if isinstance(like, ir.VectorType) else element
    return value("arith.constant", (), like, value=content)


def index(number: Index) -> Value:
    return constant(number) if isinstance(number, int) else number


def binary(name: str, left: Index, right: Index) -> Value:
    left = index(left)
    return value(name, [left, index(right)], left.type)


def times(left: Index, right: Index) -> Index:
    if isinstance(left, int) and isinstance(right, int):
        return left * right
    return binary("arith.muli", left, right)


def compare(predicate: str, left: Index, right: Index) -> Value:
    number = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult"].index(predicate)
    left = index(left)
    result = with_element(left.type, type_("i1"))
    return value("arith.cmpi", [left, index(right)], result, predicate=attribute(f"{number} : i64"))


def select(condition: Value, chosen: Index, otherwise: Index) -> Value:
    chosen = index(chosen)
    return value("arith.select", [condition, chosen, index(otherwise)], chosen.type)


def with_element(like: Type, element: Type) -> Type:
    return ir.VectorType.get(like.shape, element) if isinstance(like, ir.VectorType) else element


def reinterpret(source: Value, target: Type) -> Value:
    """The same value under the type that it has, or had, in the LLVM dialect."""
    return source if source.type == target else value("builtin.unrealized_conversion_cast", [source], target)


def size_of(memref: Value, dimension: int) -> Index:
    size = memref.type.shape[dimension]
    return size if size >= 0 else value("memref.dim", [memref, constant(dimension)], type_("index"))


def sizes_of(memref: Value) -> list[Index]:
    return [size_of(memref, dimension) for dimension in range(memref.type.rank)]


def load(memref: Value, indices: Sequence[Index]) -> Value:
    return value("memref.load", [memref, *map(index, indices)], memref.type.element_type)


def store(element: Value, memref: Value, indices: Sequence[Index]) -> None:
    create("memref.store", [element, memref, *map(index, indices)])


def loop(
    size: Index, body: Callable[..., Sequence[Value] | None], carried: Sequence[Value] = ()
) -> list[Value]:
    """`body(i, *carried)` for i from 0 up to `size`; it returns the next carried values."""
    types = [initial.type for initial in carried]
    op = ir.Operation.create("scf.for", types, [constant(0), index(size), constant(1), *carried], regions=1)
    block = op.regions[0].blocks.append(type_("index"), *types)
    with ir.InsertionPoint(block):
        create("scf.yield", body(*block.arguments) or ())
    return list(op.results)


def nest(sizes: Sequence[Index], body: Callable[[list[Index]], None], outer: Sequence[Index] = ()) -> None:
    """`body(indices)` in a loop for each size."""
    if len(outer) == len(sizes):
        body(list(outer))
    elif isinstance(size := sizes[len(outer)], int) and size == 1:
        nest(sizes, body, [*outer, 0])
    else:
        loop(size, lambda i: nest(sizes, body, [*outer, i]))


def branch(
    condition: Value,
    then: Callable[[], Value | None],
    otherwise: Callable[[], Value | None] | None = None,
    result: Type | None = None,
) -> list[Value]:
    """With `result`, both functions give a value of that type."""
    op = ir.Operation.create("scf.if", [] if result is None else [result], [condition], regions=2)
    for region, body in zip(op.regions, (then, otherwise), strict=True):
        if body is not None:
            with ir.InsertionPoint(region.blocks.append()):
                given = body()
                create("scf.yield", [] if result is None else [given])
    return list(op.results)


def body_of(op: Op) -> Block:
    return op.regions[0].blocks[0]


def terminator(block: Block) -> Op:
    return block.operations[len(block.operations) - 1].operation


def is_used(defined: Value) -> bool:
    return any(True for _ in defined.uses)


def copy_op(op: Op, mapping: dict[Value, Value]) -> None:
    """Write a copy of `op` whose operands go through `mapping`, and add its results to that."""
    copy = op.clone().operation
    for inner in walk(copy) if len(copy.regions) else [copy]:
        operands = inner.operands
        for position, operand in enumerate(operands):
            if operand in mapping:
                operands[position] = mapping[operand]
    mapping.update(zip(op.results, copy.results, strict=True))


def inline_body(op: Op) -> list[Value]:
    """Move the ops of a region without arguments to before `op`, and give what it yields."""
    *ops, last = children(body_of(op))
    for inner in ops:
        inner.move_before(op)
    return list(last.operands)


class Replacements:
    """Erases replaced ops only at the end, since a handle to an erased op must never be touched."""

    def __init__(self) -> None:
        self._replaced: list[Op] = []

    def __call__(self, op: Op, results: Sequence[Value] = ()) -> None:
        for old, new in zip(op.results, results, strict=True):
            old.replace_all_uses_with(new)
        self._replaced.append(op)

    def finish(self) -> None:
        """Ops go in the order of their replacement, which must put an inner op before the op around it."""
        for op in self._replaced:
            op.erase()
        self._replaced.clear()
