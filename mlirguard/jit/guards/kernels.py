"""A heavy linalg op becomes a function of its own, the only kind of code that LLVM spends time on."""

from __future__ import annotations

from collections.abc import Hashable

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Op, Type, Value, ir, walk
from mlirguard.ir.editing import attributes_of, copy_op
from mlirguard.ir.structure import defined_values, producer
from mlirguard.ir.types import is_memref
from mlirguard.jit.guards.state import Guarding
from mlirguard.jit.guards.structured import Structured, write_loops
from mlirguard.jit.memrefs import shape_of_memref
from mlirguard.ops import Role

# Instructions that unoptimised code gets through, over a check's few runs, while LLVM optimises one kernel.
_WORTH_OPTIMISING = 40_000_000
_PURE = (Role.CONSTANT, Role.SCALAR, Role.SELECT, Role.POSITION)
_SMALL_FLOAT_COST = 8
_CHECK_COST = 30


def is_worth_optimising(structured: Structured, eager: bool) -> bool:
    iterations = structured.iterations
    if iterations is None:
        return eager
    addressing = sum(2 * len(operand.rows) + 2 for operand in structured.operands)
    arithmetic = sum(map(_cost, structured.body))
    return iterations * (addressing + 2 * arithmetic) > _WORTH_OPTIMISING


def _cost(op: Op) -> int:
    if ops.role(op) in (Role.LOAD, Role.STORE):
        return _CHECK_COST
    return _SMALL_FLOAT_COST if any(str(value.type) == "bf16" for value in [*op.operands, *op.results]) else 1


def write_kernel_call(guarding: Guarding, structured: Structured, may_reorder: Value) -> None:
    order = _best_order(structured)

    def call() -> None:
        guarding.hot.add(_write_call(guarding, structured, order, is_hot=True))

    if order is None:
        call()
    else:
        is_free = b.value("arith.trunci", [may_reorder], b.type_("i1"))
        b.branch(is_free, call, lambda: write_plain(guarding, structured))


def write_plain(guarding: Guarding, structured: Structured) -> None:
    """The layers of a model repeat, so there even a light op is compiled only once."""
    if guarding.is_model and _is_pure(structured):
        _write_call(guarding, structured, None, is_hot=False)
    else:
        write_loops(structured)


def _is_pure(structured: Structured) -> bool:
    return all(ops.role(op) in _PURE for op in structured.body)


def used_values(whole: Op) -> tuple[list[Op], list[Value]]:
    """The constants and the other values that the op takes from outside."""
    inside = walk(whole)
    own = {value for op in inside for value in defined_values(op)}
    constants, others = [], []
    for value in dict.fromkeys(operand for op in inside for operand in op.operands if operand not in own):
        if (source := producer(value)) and ops.role(source) is Role.CONSTANT:
            constants.append(source)
        else:
            others.append(value)
    return constants, others


def _write_call(guarding: Guarding, structured: Structured, order: list[int] | None, is_hot: bool) -> str:
    constants, arguments = used_values(structured.op)
    key = (_likeness(structured.op, constants, arguments), str(order), is_hot)
    if key not in guarding.kernels:
        name = guarding.kernels[key] = f"mlirguard.kernel.{len(guarding.kernels)}"
        types = [argument.type for argument in arguments]
        attributes = {
            "sym_name": ir.StringAttr.get(name),
            "function_type": ir.TypeAttr.get(ir.FunctionType.get(types, [])),
            "llvm.linkage": b.attribute("#llvm.linkage<internal>"),
        }
        if _is_pure(structured) and all(map(_needs_no_descriptor, types)):
            # A model makes thousands of these calls, and each descriptor is a dozen arguments.
            attributes["llvm.bareptr"] = ir.UnitAttr.get()
        place = ir.InsertionPoint(guarding.calls.module.body)
        function = ir.Operation.create("func.func", attributes=attributes, regions=1, ip=place).operation
        block = function.regions[0].blocks.append(*types)
        with ir.InsertionPoint(block):
            outside = dict(zip(arguments, block.arguments, strict=True))
            for constant in constants:
                copy_op(constant, outside)
            write_loops(structured, order, outside)
            b.create("func.return")
    b.create("func.call", arguments, callee=ir.FlatSymbolRefAttr.get(guarding.kernels[key]))
    return guarding.kernels[key]


def _needs_no_descriptor(type_: Type) -> bool:
    if not isinstance(type_, ir.MemRefType):
        return not is_memref(type_)
    shape = shape_of_memref(type_)
    return None not in (*shape.sizes, *shape.strides, shape.offset)


def _likeness(whole: Op, constants: list[Op], arguments: list[Value]) -> Hashable:
    """Equal for two ops that do the same to their `arguments`."""
    inside = [*constants, *walk(whole)]
    values = [*arguments, *(value for op in inside for value in defined_values(op))]
    numbers = {value: number for number, value in enumerate(values)}
    shapes = (
        (
            op.name,
            *attributes_of(op).items(),
            *(numbers[operand] for operand in op.operands),
            *(len(block.operations) for region in op.regions for block in region.blocks),
        )
        for op in inside
    )
    return (*(value.type for value in values), *shapes)


def _best_order(structured: Structured) -> list[int] | None:
    """Move the loop along the outputs' rows innermost, if it walks the operands better than the one there.

    That loop picks the output element, so each element still gets its updates in the written order.
    """
    outputs = [operand for operand in structured.operands if operand.is_output]
    sizes = structured.static_sizes
    loops = [loop for loop, size in enumerate(sizes) if size != 1]
    if len(loops) < 2 or not _is_pure(structured):
        return None

    def picks_the_output(loop: int) -> bool:
        alone = [0] + [int(other == loop) for other in range(len(sizes))]
        return all(alone in output.rows for output in outputs)

    def jumps(loop: int) -> int:
        """How many operands this loop walks across their rows."""
        accessed = (operand for operand in structured.operands if operand.is_accessed)
        return sum(any(row[1 + loop] for row in _outer_rows(o.rows, o.value)) for o in accessed)

    candidates = [loop for loop in reversed(loops) if picks_the_output(loop)]
    best = min(candidates, key=jumps, default=loops[-1])
    if best == loops[-1] or jumps(best) > jumps(loops[-1]):
        return None
    return [loop for loop in range(len(sizes)) if loop != best] + [best]


def _outer_rows(rows: list[list[int]], memref: Value) -> list[list[int]]:
    sizes = list(memref.type.shape)
    while sizes and sizes[-1] == 1:
        sizes.pop()
    return rows[: max(len(sizes) - 1, 0)]
