"""Ways to make a module smaller. None need keep its meaning, or even leave it valid."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence

from mlirguard.ir.bindings import Block, Module, Op, Type, Value, children, context, ir, run_passes, walk
from mlirguard.ir.symbols import functions, signature
from mlirguard.ir.types import element_type, is_memref, is_tensor

# Changes the module in place. It is run in a child, so it has the module to itself.
Rewrite = Callable[[], None]

_PRINTED_BODIES = ("linalg.generic", "linalg.map", "linalg.reduce")
_VALUE_DIALECTS = ("arith", "math", "tensor", "index", "complex", "affine", "linalg", "scf", "vector", "tosa")
_EFFECT_FREE = (
    "memref.alloc",
    "memref.alloca",
    "memref.subview",
    "memref.cast",
    "memref.get_global",
    "memref.load",
)


def printed_ops(op: Op) -> list[Op]:
    """The ops inside `op` that a reader sees: not the hidden body of a named linalg op."""
    if op.name.startswith("linalg.") and op.name not in _PRINTED_BODIES:
        return []
    inside = [child for region in op.regions for block in region.blocks for child in children(block)]
    return [found for child in inside for found in (child, *printed_ops(child))]


def remove_dead_code(module: Module, entry: str) -> None:
    for op in reversed(printed_ops(module.operation)):
        if len(op.results) and not any(map(_is_used, op.results)) and _has_no_effect(op):
            op.erase()
    run_passes(module, "symbol-dce")
    function = functions(module)[entry]
    block = function.regions[0].blocks[0]
    for argument in reversed(list(block.arguments)):
        if not _is_used(argument):
            block.erase_argument(argument.arg_number)
    _retype(function)


def with_stock_passes(module: Module, entry: str) -> Iterator[Rewrite]:
    """These drop unused loop results and the like, which takes rebuilding ops."""
    for passes in ("inline{default-pipeline=}", "canonicalize", "cse", "remove-dead-values"):
        yield functools.partial(run_passes, module, passes)


def fewer_results(module: Module, entry: str) -> Iterator[Rewrite]:
    """Return one value alone: one of the results, or something computed on the way."""
    function = functions(module)[entry]
    if len(function.regions[0].blocks) != 1:
        return
    *body, terminator = children(function.regions[0].blocks[0])
    earlier = [r for op in body for r in op.results if is_tensor(r.type) and len(op.operands) > 0]
    kept = [[value] for value in terminator.operands] if len(terminator.operands) > 1 else []

    def return_only(values: list[Value]) -> None:
        ir.Operation.create(
            "func.return", operands=values, loc=terminator.location, ip=ir.InsertionPoint(terminator)
        )
        terminator.erase()
        _retype(function, [value.type for value in values])

    for values in (*kept, *([value] for value in earlier), []):
        yield functools.partial(return_only, values)


def cut_out(module: Module, entry: str) -> Iterator[Rewrite]:
    """Remove runs of ops, long ones first; what they computed comes from their operands or new arguments."""
    ops = [op for op in _removable(module) if op.name not in ("arith.constant", "tensor.empty")]
    function = functions(module)[entry]
    length = max(len(ops) // 2, 1)
    while length:
        for start in reversed(range(0, len(ops), length)):
            for forwarding in (True, False):
                yield functools.partial(_remove, ops[start : start + length], function, forwarding)
        length //= 2


def bypassed(module: Module, entry: str) -> Iterator[Rewrite]:
    """Replace a single use or result by another value that is at hand."""
    for op in reversed(_removable(module)):
        for result in filter(_is_used, op.results):
            for value in dict.fromkeys(v for v in op.operands if v.type == result.type):
                yield functools.partial(result.replace_all_uses_with, value)
    for function in functions(module).values():
        for op in printed_ops(function):
            for position, operand in enumerate(op.operands):
                if isinstance(operand, ir.OpResult):
                    arguments = function.regions[0].blocks[0].arguments
                    for value in [a for a in arguments if a.type == operand.type][:1]:
                        yield functools.partial(op.operands.__setitem__, position, value)


def unwrapped(module: Module, entry: str) -> Iterator[Rewrite]:
    """Replace a branch by one of its sides, and a loop by one trip."""
    for op in _removable(module):
        blocks = [region.blocks[0] for region in op.regions if len(region.blocks) == 1]
        if op.name in ("scf.if", "affine.if", "scf.index_switch", "scf.execute_region"):
            yield from (functools.partial(_inline, op, block, []) for block in blocks)
        elif op.name == "scf.for":
            yield functools.partial(_inline, op, blocks[0], [op.operands[0], *list(op.operands)[3:]])
        elif op.name == "scf.while":
            yield functools.partial(_inline, op, blocks[1], list(op.operands))


def _removable(module: Module) -> list[Op]:
    found = [op for function in functions(module).values() for op in printed_ops(function)]
    return [op for op in found if not _is_last(op)]


def _is_last(op: Op) -> bool:
    operations = op.block.operations
    return bool(operations[len(operations) - 1].operation == op)


def _remove(ops: Sequence[Op], entry: Op, forwarding: bool) -> None:
    # Inner ops stand after their parents, so none is erased twice.
    for op in reversed(ops):
        for result in filter(_is_used, op.results):
            same = [value for value in op.operands if value.type == result.type and not _is_empty(value)]
            result.replace_all_uses_with(
                same[0] if same and forwarding else _new_value(result.type, op, entry)
            )
        op.erase()


def _new_value(type_: Type, at: Op, entry: Op) -> Value:
    function = at
    while function.name != "func.func":
        function = function.parent
    if function == entry:
        argument = entry.regions[0].blocks[0].add_argument(type_, at.location)
        _retype(entry)
        return argument
    literal = "1.0" if isinstance(element_type(type_), ir.FloatType) else "1"
    one = ir.Attribute.parse(f"{f'dense<{literal}>' if is_tensor(type_) else literal} : {type_}", context())
    return ir.Operation.create(
        "arith.constant", [type_], attributes={"value": one}, loc=at.location, ip=ir.InsertionPoint(at)
    ).result


def _inline(op: Op, block: Block, arguments: list[Value]) -> None:
    for argument, value in zip(block.arguments, arguments, strict=True):
        argument.replace_all_uses_with(value)
    *body, terminator = children(block)
    for inner in body:
        inner.move_before(op)
    for result, value in zip(op.results, terminator.operands, strict=True):
        result.replace_all_uses_with(value)
    op.erase()


def _retype(function: Op, results: Sequence[Type] | None = None) -> None:
    arguments = [argument.type for argument in function.regions[0].blocks[0].arguments]
    before = signature(function)
    after = list(before.results if results is None else results)
    for name, changed in (
        ("arg_attrs", len(arguments) != len(before.arguments)),
        ("res_attrs", results is not None),
    ):
        if changed and name in function.attributes:
            del function.attributes[name]
    function.attributes["function_type"] = ir.TypeAttr.get(
        ir.FunctionType.get(arguments, after, context()), context()
    )


def _has_no_effect(op: Op) -> bool:
    return op.name in _EFFECT_FREE or all(
        inner.name.split(".")[0] in _VALUE_DIALECTS
        and inner.name != "vector.print"
        and not any(is_memref(value.type) for value in inner.operands)
        for inner in walk(op)
    )


def _is_empty(value: Value) -> bool:
    return isinstance(value, ir.OpResult) and value.owner.operation.name == "tensor.empty"


def _is_used(value: Value) -> bool:
    return next(iter(value.uses), None) is not None
