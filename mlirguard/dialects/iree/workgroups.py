"""A dispatch function runs once for each workgroup, so its body goes into an `scf.forall` over them."""

from __future__ import annotations

from typing import Any

from torch_mlir import ir

import mlirguard

from .code import DYNAMIC, Code, joined
from .editing import computed_from, end_block, ops_in, producer, take_region

_ID, _COUNT = "hal.interface.workgroup.id", "hal.interface.workgroup.count"
_HINT, _CONFIG = "iree_codegen.workgroup_count_hint", "iree_codegen.dispatch_config"
_AXES = "xyz"

mlirguard.describe(_HINT, _CONFIG, kind="ignored")


@mlirguard.prepares
def gather_workgroups(module: ir.Module) -> None:
    for function in ops_in(module, "func.func"):
        is_dispatch = (
            len(function.regions[0].blocks) == 1 and not function.attributes["function_type"].value.results
        )
        if is_dispatch and ops_in(function, _ID, _COUNT):
            _wrap(function)


def _wrap(function: ir.Operation) -> None:
    """Region 0 is the body, on the ids and the counts. Region 1 gives the counts, if they are known."""
    *inside, end = function.regions[0].blocks[0]
    grid = ir.Operation.create("iree.workgroups", regions=2, loc=function.location, ip=ir.InsertionPoint(end))
    if (counting := _counting(function)) is not None:
        take_region(counting, grid.regions[1])
    elif len(hints := ops_in(function, _HINT)) == 1:
        _copy_hint(hints[0], grid.regions[1])
    body = grid.regions[0].blocks.append(*[ir.IndexType.get()] * 2 * len(_AXES))
    for view in inside:
        body.append(view)
    end_block(body, [])
    for op in ops_in(grid, _ID, _COUNT):
        axis = op.attributes["dimension"].value
        op.result.replace_all_uses_with(body.arguments[axis + len(_AXES) * (op.name == _COUNT)])
        op.erase()


def _counting(function: ir.Operation) -> ir.Operation | None:
    """The op whose region computes the function's workgroup counts from its workload."""
    name, module = function.attributes["sym_name"].value, function.parent
    found = [op for op in ops_in(module, _CONFIG) if op.attributes["function_ref"].value == name]
    exports = ops_in(module.parent, "hal.executable.export") if module.parent else []
    found += [op for op in exports if op.attributes["sym_name"].value == name]
    resolved = (op for op in found if not any("workgroup_count_" in inner.name for inner in ops_in(op)))
    return next((op for op in resolved if len(op.regions[0].blocks) == 1), None)


def _copy_hint(hint: ir.Operation, region: ir.Region) -> None:
    needed = dict.fromkeys(map(producer, computed_from(list(hint.operands))))
    if not all(op is not None and not len(op.regions) for op in needed):
        return
    block = region.blocks.append()
    copies: dict[ir.Value, ir.Value] = {}
    with ir.InsertionPoint(block):
        for op in filter(None, needed):
            copy = op.clone()
            for position, operand in enumerate(op.operands):
                copy.operands[position] = copies[operand]
            copies.update(zip(op.results, copy.results, strict=True))
        dynamic, index = (copies[operand] for operand in hint.operands), ir.IndexType.get()
        counts = [
            next(dynamic)
            if size == DYNAMIC
            else ir.Operation.create(
                "arith.constant", [index], (), {"value": ir.IntegerAttr.get(index, size)}
            ).result
            for size in [*hint.attributes["static_sizes"], 1, 1, 1][: len(_AXES)]
        ]
    end_block(block, counts)


@mlirguard.expands("iree.workgroups")
def workgroups(op: Any) -> str:
    code = Code()
    is_used = [bool(list(value.uses)) for value in op.mlir.regions[0].blocks[0].arguments]
    counts = _computed_counts(code, op) if len(op.mlir.regions[1].blocks) else []
    for axis in range(len(counts), len(_AXES)):
        counts.append(
            _any_count(code, op, axis) if is_used[axis] or is_used[axis + len(_AXES)] else code.index(1)
        )
    ids = [code.name() if is_used[axis] else code.index(0) for axis in range(len(_AXES))]
    if axes := [axis for axis in reversed(range(len(_AXES))) if is_used[axis]]:
        code.line(f"scf.forall ({joined(ids[a] for a in axes)}) in ({joined(counts[a] for a in axes)}) {{")
    code.line(op.region(*ids, *counts) + (" }" if axes else ""))
    return code.text()


def _computed_counts(code: Code, op: Any) -> list[Any]:
    parameters = op.mlir.regions[1].blocks[0].arguments
    workload = [value for value in parameters if isinstance(value.type, ir.IndexType)]
    device = [code("arith.constant false")] * (len(parameters) - len(workload))
    values = [
        op.argument(f"workload {number}", "index") if list(value.uses) else code.index(0)
        for number, value in enumerate(workload)
    ]
    return code.several(len(_AXES), op.region(*device, *values, number=1))


def _any_count(code: Code, op: Any, axis: int) -> Any:
    count = op.argument(f"the number of workgroups along {_AXES[axis]}", "index")
    code.require(code.arith("cmpi sgt,", count, 0), "there is no workgroup")
    code.require(code.arith("cmpi sle,", count, 2**16), "there are too many workgroups")
    return count


@mlirguard.expands(_ID, _COUNT)
def position(op: Any) -> str:
    """In a function that returns values, and so stands for the work of one workgroup."""
    code, axis = Code(), op.attribute("dimension")
    value = _any_count(code, op, axis)
    if op.name == _ID:
        count, value = value, op.argument(f"the workgroup along {_AXES[axis]}", "index")
        code.require(code.arith("cmpi sge,", value, 0), "a workgroup id is negative")
        code.require(code.arith("cmpi slt,", value, count), "a workgroup id is too large")
    if bound := op.attribute("upper_bound"):
        code.require(
            code.arith("cmpi slt,", value, bound + (op.name == _COUNT)), "an upper bound does not hold"
        )
    return code.text(value)


@mlirguard.expands("iree_tensor_ext.dispatch.workload.ordinal")
def workload(op: Any) -> str:
    """The host computes the counts from this value. Inside a `flow` dispatch, nothing does yet."""
    code, (value,) = Code(), op.operands
    if op.mlir.parent.name in ("func.func", "iree.workgroups"):
        given = op.argument(f"workload {op.attribute('ordinal')}", "index")
        code.require(code.arith("cmpi eq,", given, value), "a workload is not the one that the host passes")
    return code.text(value)
