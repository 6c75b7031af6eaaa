"""Has callers allocate the buffers that a function returns."""

from __future__ import annotations

from collections import defaultdict

from mlirguard import ops
from mlirguard.flow.buffer_ops import direct_callee
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Op, Value, ir, walk
from mlirguard.ir.editing import attributes_of, rebuild_without
from mlirguard.ir.structure import body, producer
from mlirguard.ops import Role

from ..dialects import memref
from .hoisting import Slot
from .sizes import build


def calls_by_callee(functions: list[Op]) -> dict[str, list[Op]]:
    calls: dict[str, list[Op]] = defaultdict(list)
    for op in (op for function in functions for op in walk(function) if direct_callee(op)):
        calls[direct_callee(op)].append(op)
    return calls


def private_twin(function: Op, name: str, calls: list[Op]) -> Op:
    """Give `calls` a copy of a public function, whose signature may then change."""
    twin = function.clone(ip=ir.InsertionPoint(function)).operation
    twin.attributes["sym_name"] = ir.StringAttr.get(name)
    twin.attributes["sym_visibility"] = ir.StringAttr.get("private")
    for call in calls:
        call.attributes["callee"] = ir.FlatSymbolRefAttr.get(name)
    return twin


def pass_slots(function: Op, slots: list[Slot], calls: list[Op]) -> None:
    """Bring the signature and the `calls` of `function` in line with the `slots` added to its entry block."""
    arguments: list[Value] = list(body(function).arguments)
    returns = [op for op in walk(function) if ops.role(op) is Role.RETURN]
    # A result that is always one argument need not be returned.
    dropped: dict[int, int] = {}
    for position, values in enumerate(zip(*(op.operands for op in returns), strict=True)):
        returned = {_without_casts(value) for value in values}
        if len(returned) == 1 and (only := returned.pop()) in arguments[-len(slots) :]:
            dropped[position] = arguments.index(only)
    old = function.attributes["function_type"].value
    results = [type_ for position, type_ in enumerate(old.results) if position not in dropped]
    for op in returns:
        rebuild_without(op, dropped)
    signature = ir.FunctionType.get([argument.type for argument in arguments], results)
    function.attributes["function_type"] = ir.TypeAttr.get(signature)
    _resize_attributes(function, len(slots), dropped)
    for call in calls:
        _rewrite_call(call, slots, dropped)


def _without_casts(value: Value) -> Value:
    op = producer(value)
    return op.operands[0] if op is not None and op.name == memref.CAST else value


def _rewrite_call(call: Op, slots: list[Slot], dropped: dict[int, int]) -> None:
    operands = list(call.operands)
    for slot in slots:
        with b.at(call, slot.location):
            sizes = [
                build(size, lambda given: operands[ir.BlockArgument(given).arg_number]) for size in slot.sizes
            ]
            operands.append(b.alloc(slot.type, sizes, **slot.attributes))
    kept = [result for position, result in enumerate(call.results) if position not in dropped]
    with b.at(call):
        new = b.create(call.name, operands, [result.type for result in kept], **attributes_of(call))
        for position, argument in dropped.items():
            result = call.results[position]
            result.replace_all_uses_with(b.cast(operands[argument], result.type))
    _resize_attributes(new, len(slots), dropped)
    for result, replacement in zip(kept, new.results, strict=True):
        result.replace_all_uses_with(replacement)
    call.erase()


def _resize_attributes(op: Op, added: int, dropped: dict[int, int]) -> None:
    attributes = op.attributes
    if "arg_attrs" in attributes:
        attributes["arg_attrs"] = ir.ArrayAttr.get([*attributes["arg_attrs"], *[ir.DictAttr.get({})] * added])
    if "res_attrs" in attributes:
        kept = [each for position, each in enumerate(attributes["res_attrs"]) if position not in dropped]
        attributes["res_attrs"] = ir.ArrayAttr.get(kept)
