"""Many ops state the dynamic sizes of their tensors in operands. Passes rely on those, so they must hold."""

from __future__ import annotations

import itertools
from typing import Any

from torch_mlir import ir

import mlirguard

from .code import Code
from .editing import ops_in

_SIZES, _REGION = "iree.stated_sizes", "flow.dispatch.region"
# The groups of operands whose sizes are in the next group.
_STATED = {
    **{
        f"flow.tensor.{name}": [0]
        for name in ("barrier", "bitcast", "clone", "encode", "load", "reshape", "slice", "transfer")
    },
    **{
        f"iree_tensor_ext.{name}": [0] for name in ("bitcast", "compute_barrier.start", "compute_barrier.end")
    },
    "iree_encoding.unset_encoding": [0],
    "flow.dispatch.tie_shape": [0],
    "flow.dispatch.workgroups": [1],
    "flow.tensor.store": [1],
    "flow.tensor.update": [0, 3],
}


@mlirguard.prepares
def state_sizes(module: ir.Module) -> None:
    for op in ops_in(module, _REGION, *_STATED):
        operands, has_groups = iter(op.operands), "operandSegmentSizes" in op.attributes
        counts = op.attributes["operandSegmentSizes"] if has_groups else [1, len(op.operands)]
        groups = [list(itertools.islice(operands, count)) for count in counts]
        if op.name == _REGION:
            _state(op, list(op.results), groups[0], ir.InsertionPoint.after(op))
        for group in _STATED.get(op.name, ()):
            _state(op, groups[group], groups[group + 1], ir.InsertionPoint(op))


def _state(op: ir.Operation, values: list[ir.Value], sizes: list[ir.Value], place: ir.InsertionPoint) -> None:
    if sizes:
        groups = {"operandSegmentSizes": ir.DenseI32ArrayAttr.get([len(values), len(sizes)])}
        ir.Operation.create(_SIZES, (), [*values, *sizes], groups, loc=op.location, ip=place)


@mlirguard.expands(_SIZES)
def stated_sizes(op: Any) -> str:
    code, (values, sizes) = Code(), op.segments
    rest = iter(sizes)
    for value in values:
        if isinstance(value.type, ir.ShapedType):
            code.require_sizes(value, [next(rest) for size in value.type.shape if size < 0])
    return code.text()
