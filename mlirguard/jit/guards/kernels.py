"""A heavy linalg op becomes a function of its own, the only kind of code that LLVM spends time on."""

from __future__ import annotations

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Op, Value, ir, walk
from mlirguard.ir.editing import copy_op
from mlirguard.ir.structure import defined_values, producer
from mlirguard.jit.guards.state import Guarding
from mlirguard.jit.guards.structured import Structured, write_loops
from mlirguard.ops import Role

# Instructions that unoptimised code gets through, over a check's few runs, while LLVM optimises one kernel.
_WORTH_OPTIMISING = 6_000_000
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
    constants, arguments = used_values(structured.op)

    def call() -> None:
        name = _kernel(guarding, structured, order, constants, arguments)
        b.create("func.call", arguments, callee=ir.FlatSymbolRefAttr.get(name))

    if order is None:
        call()
    else:
        b.branch(b.value("arith.trunci", [may_reorder], b.type_("i1")), call, lambda: write_loops(structured))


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


def _kernel(
    guarding: Guarding,
    structured: Structured,
    order: list[int] | None,
    constants: list[Op],
    arguments: list[Value],
) -> str:
    types = [argument.type for argument in arguments]
    attributes = {
        "sym_name": ir.StringAttr.get("mlirguard.kernel"),
        "function_type": ir.TypeAttr.get(ir.FunctionType.get(types, [])),
        "llvm.linkage": b.attribute("#llvm.linkage<internal>"),
    }
    place = ir.InsertionPoint(guarding.calls.module.body)
    function = ir.Operation.create("func.func", attributes=attributes, regions=1, ip=place).operation
    block = function.regions[0].blocks.append(*types)
    with ir.InsertionPoint(block):
        outside = dict(zip(arguments, block.arguments, strict=True))
        for constant in constants:
            copy_op(constant, outside)
        write_loops(structured, order, outside)
        b.create("func.return")
    # The layers of a model repeat, and so do their kernels.
    text = function.get_asm(use_local_scope=True, assume_verified=True)
    if text in guarding.kernels:
        function.erase()
    else:
        guarding.kernels[text] = f"mlirguard.kernel.{len(guarding.kernels)}"
        function.attributes["sym_name"] = ir.StringAttr.get(guarding.kernels[text])
        guarding.hot.add(guarding.kernels[text])
    return guarding.kernels[text]


def _best_order(structured: Structured) -> list[int] | None:
    """Move the loop along the outputs' rows innermost, if it walks the operands better than the one there.

    That loop picks the output element, so each element still gets its updates in the written order.
    """
    outputs = [operand for operand in structured.operands if operand.is_output]
    sizes = structured.static_sizes
    loops = [loop for loop, size in enumerate(sizes) if size != 1]
    if len(loops) < 2 or not all(ops.role(op) in _PURE for op in structured.body):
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
