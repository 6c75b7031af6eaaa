"""Short ways to write ops. All of it needs an insertion point and a location in force: see `at`."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

from mlirguard.ir.bindings import Attribute, Op, Type, Value, context, ir
from mlirguard.ir.layouts import dynamic_axes
from mlirguard.ir.structure import SEGMENTS
from mlirguard.ir.types import DYNAMIC

# An index that may be known while compiling.
Index: TypeAlias = Value | int


@functools.cache
def type_(text: str) -> Type:
    return ir.Type.parse(text, context())


@functools.cache
def attribute(text: str) -> Attribute:
    return ir.Attribute.parse(text, context())


@contextlib.contextmanager
def at(op: Op, location: ir.Location | None = None) -> Iterator[None]:
    """Write before `op`, at its location unless another is given."""
    with ir.InsertionPoint(op), location or op.location:
        yield


def create(
    name: str, operands: Sequence[Value] = (), results: Sequence[Type] = (), /, **attributes: Any
) -> Op:
    return ir.Operation.create(name, results, operands, attributes).operation


def value(name: str, operands: Sequence[Value], result: Type, /, **attributes: Any) -> Value:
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


def predicate(name: str) -> Attribute:
    return attribute(f"{['eq', 'ne', 'slt', 'sle', 'sgt', 'sge', 'ult'].index(name)} : i64")


def compare(name: str, left: Index, right: Index) -> Value:
    left = index(left)
    result = with_element(left.type, type_("i1"))
    return value("arith.cmpi", [left, index(right)], result, predicate=predicate(name))


def select(condition: Value, chosen: Index, otherwise: Index) -> Value:
    chosen = index(chosen)
    return value("arith.select", [condition, chosen, index(otherwise)], chosen.type)


def with_element(like: Type, element: Type) -> Type:
    return ir.VectorType.get(like.shape, element) if isinstance(like, ir.VectorType) else element


def reinterpret(source: Value, target: Type) -> Value:
    """The same value under the type that it has, or had, in the LLVM dialect."""
    return source if source.type == target else value("builtin.unrealized_conversion_cast", [source], target)


def dim(memref: Value, dimension: int) -> Value:
    return value("memref.dim", [memref, constant(dimension)], type_("index"))


def size_of(memref: Value, dimension: int) -> Index:
    size = memref.type.shape[dimension]
    return size if size >= 0 else dim(memref, dimension)


def sizes_of(memref: Value) -> list[Index]:
    return [size_of(memref, dimension) for dimension in range(memref.type.rank)]


def address(memref: Value) -> Value:
    return value("memref.extract_aligned_pointer_as_index", [memref], type_("index"))


def alloc(result: Type, sizes: Sequence[Value], /, **attributes: Attribute) -> Value:
    """`sizes` are the dynamic ones."""
    return value("memref.alloc", sizes, result, **attributes | {SEGMENTS: segments(len(sizes), 0)})


def cast(memref: Value, target: Type) -> Value:
    return memref if memref.type == target else value("memref.cast", [memref], target)


def dense_view(memref: Value, target: Type, sizes: Sequence[Value]) -> Value:
    """The start of `memref` as a contiguous `target`, whose dynamic sizes are `sizes`."""
    given = dict(zip(dynamic_axes(target), sizes, strict=True))
    strides, _ = target.get_strides_and_offset()
    computed: list[Value] = []
    for axis in range(target.rank - 1, 0, -1):
        if strides[axis - 1] == DYNAMIC:
            inner = computed[0] if computed else strides[axis]
            computed.insert(0, binary("arith.muli", inner, given.get(axis, target.shape[axis])))
    return value(
        "memref.reinterpret_cast",
        [memref, *sizes, *computed],
        target,
        operandSegmentSizes=segments(1, 0, len(sizes), len(computed)),
        static_offsets=ir.DenseI64ArrayAttr.get([0]),
        static_sizes=ir.DenseI64ArrayAttr.get(list(target.shape)),
        static_strides=ir.DenseI64ArrayAttr.get(list(strides)),
    )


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
                create("scf.yield", [] if result is None or given is None else [given])
    return list(op.results)


def call(name: str, operands: Sequence[Value], results: Sequence[Type] = ()) -> Op:
    return create("func.call", operands, results, callee=ir.FlatSymbolRefAttr.get(name))


def declare(name: str, inputs: Sequence[Type], results: Sequence[Type]) -> Op:
    """An external function."""
    attributes = {
        "sym_name": ir.StringAttr.get(name),
        "sym_visibility": ir.StringAttr.get("private"),
        "function_type": ir.TypeAttr.get(ir.FunctionType.get(list(inputs), list(results))),
    }
    return ir.Operation.create("func.func", attributes=attributes, regions=1).operation


def is_used(defined: Value) -> bool:
    return any(True for _ in defined.uses)
