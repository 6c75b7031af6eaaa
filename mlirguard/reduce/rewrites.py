"""Ways to make a module smaller. None need keep its meaning, or even leave it valid."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Block, Module, Op, Type, Value, children, context, ir, run_passes, walk
from mlirguard.ir.structure import around, body, producer, terminator
from mlirguard.ir.symbols import functions, signature
from mlirguard.ir.types import element_type, is_memref, is_tensor
from mlirguard.ops import Role

# Changes the module in place. It is run in a child, so it has the module to itself.
Rewrite = Callable[[], None]

_UNNEEDED_IF_UNUSED = (Role.ALLOCATION, Role.VIEW, Role.GLOBAL, Role.LOAD)
_SEEN_OUTSIDE = (Role.UNKNOWN, Role.CALL, Role.PRINT, Role.ASSERT, Role.FREE)


def printed_ops(op: Op) -> list[Op]:
    """The ops inside `op` that a reader sees: not the hidden body of a named linalg op."""
    if ops.facts(op.name).hides_body:
        return []
    inside = [child for region in op.regions for block in region.blocks for child in children(block)]
    return [found for child in inside for found in (child, *printed_ops(child))]


def remove_dead_code(module: Module, entry: str) -> None:
    for op in reversed(printed_ops(module.operation)):
        if len(op.results) and not any(map(b.is_used, op.results)) and _has_no_effect(op):
            op.erase()
    run_passes(module, "symbol-dce")
    function = functions(module)[entry]
    block = body(function)
    for argument in reversed(list(block.arguments)):
        if not b.is_used(argument):
            block.erase_argument(ir.BlockArgument(argument).arg_number)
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
    *steps, end = children(body(function))
    earlier = [r for op in steps for r in op.results if is_tensor(r.type) and len(op.operands) > 0]
    kept = [[value] for value in end.operands] if len(end.operands) > 1 else []

    def return_only(values: list[Value]) -> None:
        with b.at(end):
            b.create(end.name, values)
        end.erase()
        _retype(function, [value.type for value in values])

    for values in (*kept, *([value] for value in earlier), []):
        yield functools.partial(return_only, values)


def cut_out(module: Module, entry: str) -> Iterator[Rewrite]:
    """Remove runs of ops, long ones first; what they computed comes from their operands or new arguments."""
    found = [op for op in _removable(module) if ops.role(op) not in (Role.CONSTANT, Role.EMPTY)]
    function = functions(module)[entry]
    length = max(len(found) // 2, 1)
    while length:
        for start in reversed(range(0, len(found), length)):
            for forwarding in (True, False):
                yield functools.partial(_remove, found[start : start + length], function, forwarding)
        length //= 2


def bypassed(module: Module, entry: str) -> Iterator[Rewrite]:
    """Replace a single use or result by another value that is at hand."""
    for op in reversed(_removable(module)):
        for result in filter(b.is_used, op.results):
            for value in dict.fromkeys(v for v in op.operands if v.type == result.type):
                yield functools.partial(result.replace_all_uses_with, value)
    for function in functions(module).values():
        for op in printed_ops(function):
            for position, operand in enumerate(op.operands):
                if isinstance(operand, ir.OpResult):
                    arguments = body(function).arguments
                    for value in [a for a in arguments if a.type == operand.type][:1]:
                        yield functools.partial(op.operands.__setitem__, position, value)


def unwrapped(module: Module, entry: str) -> Iterator[Rewrite]:
    """Replace a branch by one of its sides, and a loop by one trip."""
    for op in _removable(module):
        blocks = [region.blocks[0] for region in op.regions if len(region.blocks) == 1]
        facts = ops.facts(op.name)
        if facts.role in (Role.CHOICE, Role.SCOPE):
            yield from (functools.partial(_inline, op, block, []) for block in blocks)
        elif facts.role is Role.LOOP and facts.leaves:
            starts = [p for each in (facts.ranges(op) if facts.ranges else ()) for p in each.lower.positions]
            carried = dict.fromkeys(position for position, _ in ops.handed_on(op))
            yield functools.partial(_inline, op, blocks[-1], [op.operands[p] for p in (*starts, *carried)])


def _removable(module: Module) -> list[Op]:
    found = [op for function in functions(module).values() for op in printed_ops(function)]
    return [op for op in found if op != terminator(op.block)]


def _remove(run: Sequence[Op], entry: Op, forwarding: bool) -> None:
    # Inner ops stand after their parents, so none is erased twice.
    for op in reversed(run):
        for result in filter(b.is_used, op.results):
            same = [
                value
                for value in op.operands
                if value.type == result.type and ops.role(producer(value)) is not Role.EMPTY
            ]
            result.replace_all_uses_with(
                same[0] if same and forwarding else _new_value(result.type, op, entry)
            )
        op.erase()


def _new_value(type_: Type, at: Op, entry: Op) -> Value:
    if entry in around(at):
        argument = body(entry).add_argument(type_, at.location)
        _retype(entry)
        return argument
    literal = "1.0" if isinstance(element_type(type_), ir.FloatType) else "1"
    one = ir.Attribute.parse(f"{f'dense<{literal}>' if is_tensor(type_) else literal} : {type_}", context())
    with b.at(at):
        return b.value("arith.constant", (), type_, value=one)


def _inline(op: Op, block: Block, arguments: list[Value]) -> None:
    for argument, value in zip(block.arguments, arguments, strict=True):
        argument.replace_all_uses_with(value)
    *steps, end = children(block)
    for inner in steps:
        inner.move_before(op)
    for result, value in zip(op.results, end.operands, strict=True):
        result.replace_all_uses_with(value)
    op.erase()


def _retype(function: Op, results: Sequence[Type] | None = None) -> None:
    arguments = [argument.type for argument in body(function).arguments]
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
    return ops.role(op) in _UNNEEDED_IF_UNUSED or not any(
        ops.role(inner) in _SEEN_OUTSIDE or any(is_memref(value.type) for value in inner.operands)
        for inner in walk(op)
    )
