"""Python passes that bring back the faults behind the models in reports.py.

mlirguard check examples/torch/reports.py:norm_sum_conv \\
    --load examples/torch/faulty_passes.py --pipeline 'default, clear-whole-vectors'
"""

import math

from torch_mlir import ir

import mlirguard

LANES = 16


@mlirguard.python_pass("clear-whole-vectors")
def clear_whole_vectors(module, run):
    """Fills each row in whole vectors, with no mask: the last row runs past the buffer."""
    for op in ops_named(module, "linalg.fill"):
        buffer = op.operands[1]
        shape = buffer.type.shape
        if len(shape) == 3 and shape[-1] % LANES:
            padded = [*shape[:-1], math.ceil(shape[-1] / LANES) * LANES]
            op.operands[1] = view(buffer, padded, dense_strides(shape), before=op)


@mlirguard.python_pass("reuse-input-strides")
def reuse_input_strides(module, run):
    """Walks the dense result with the strides of the table that it is a slice of."""
    (function,) = ops_named(module, "func.func")
    strides = dense_strides(function.regions[0].blocks[0].arguments[0].type.shape)
    last = ops_named(module, "linalg.generic")[-1]
    result = len(last.operands) - 1
    last.operands[result] = view(
        last.operands[result], last.operands[result].type.shape, strides, before=last
    )


@mlirguard.python_pass("assume-contiguous")
def assume_contiguous(module, run):
    """Reads the first argument as if it were contiguous, whatever strides the caller passes."""
    (function,) = ops_named(module, "func.func")
    argument = function.regions[0].blocks[0].arguments[0]
    for op in ops_named(module, "linalg.generic"):
        if op.operands[0] == argument:
            op.operands[0] = view(
                argument, argument.type.shape, dense_strides(argument.type.shape), before=op
            )


def ops_named(module, name):
    found = []

    def visit(op):
        if op.name == name:
            found.append(op)
        return ir.WalkResult.ADVANCE

    module.operation.walk(visit)
    return found


def dense_strides(shape):
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def view(buffer, sizes, strides, before):
    layout = ir.StridedLayoutAttr.get(0, strides)
    return ir.Operation.create(
        "memref.reinterpret_cast",
        results=[ir.MemRefType.get(sizes, buffer.type.element_type, layout)],
        operands=[buffer],
        attributes={
            "operandSegmentSizes": ir.DenseI32ArrayAttr.get([1, 0, 0, 0]),
            "static_offsets": ir.DenseI64ArrayAttr.get([0]),
            "static_sizes": ir.DenseI64ArrayAttr.get(sizes),
            "static_strides": ir.DenseI64ArrayAttr.get(strides),
        },
        loc=before.location,
        ip=ir.InsertionPoint(before),
    ).result
