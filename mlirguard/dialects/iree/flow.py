"""The flow dialect: dispatches, and ops on whole tensors."""

from __future__ import annotations

from typing import Any

import mlirguard

from .code import Code, Value, is_tensor, joined, memref_type, mixed, tensor_type

mlirguard.describe("flow.dispatch.region", kind="inline")
mlirguard.describe(
    *(f"flow.tensor.{name}" for name in ("barrier", "clone", "encode", "transfer")), kind="identity"
)
mlirguard.describe("flow.dispatch.tie_shape", kind="identity")
mlirguard.describe("flow.tensor.trace", kind="ignored")


@mlirguard.expands("flow.dispatch.workgroups")
def workgroups(op: Any) -> str:
    """The body takes the operands, and then each result that is tied to none, as buffers."""
    code, (_, operands, _, result_sizes) = Code(), op.segments
    tied = op.attribute("tied_operands") or [-1] * len(op.result_types)
    parameters, sizes = list(op.mlir.regions[0].blocks[0].arguments), iter(result_sizes)
    passed, buffers = list(operands), []
    for position, operand in enumerate(operands):
        if is_tensor(operand) and position not in tied:
            type_ = memref_type(operand.type)
            passed[position] = code(
                f"bufferization.to_buffer {operand} read_only : {operand.type} to {type_}", type_
            )
    for result, position in zip(op.result_types, tied, strict=True):
        dynamic = [size for size in mixed(result.shape, sizes) if not isinstance(size, int)]
        buffers.append(code(f"memref.alloc({joined(dynamic)}) : {memref_type(result)}", memref_type(result)))
        if position < 0:
            passed.append(buffers[-1])
        else:
            code.copy_into(operands[position], buffers[-1])
            passed[position] = buffers[-1]
    arguments = [
        value if value.type == wanted.type else code(f"memref.cast {value} : {value.type} to {wanted.type}")
        for value, wanted in zip(passed, parameters, strict=True)
    ]
    code.line(op.region(*arguments))
    return code.text(
        *(
            code(f"bufferization.to_tensor {buffer} restrict writable : {buffer.type} to {type_}", type_)
            for buffer, type_ in zip(buffers, op.result_types, strict=True)
        )
    )


@mlirguard.expands("flow.tensor.tie_shape")
def tie_shape(op: Any) -> str:
    code, (tensor, *sizes) = Code(), op.operands
    code.require_sizes(tensor, sizes)
    return code.text(tensor)


@mlirguard.expands("flow.tensor.empty", "flow.tensor.alloca")
def empty(op: Any) -> str:
    return f"%t = tensor.empty({joined(op.operands)}) : {op.result_types[0]}\nreturn %t"


@mlirguard.expands("flow.tensor.splat")
def splat(op: Any) -> str:
    (value, *sizes), type_ = op.operands, op.result_types[0]
    return f"""
        %empty = tensor.empty({joined(sizes)}) : {type_}
        %t = linalg.fill ins({value} : {value.type}) outs(%empty : {type_}) -> {type_}
        return %t"""


@mlirguard.expands("flow.tensor.load")
def load(op: Any) -> str:
    (tensor,), _, indices = op.segments
    return f"%element = tensor.extract {tensor}[{joined(indices)}] : {tensor.type}\nreturn %element"


@mlirguard.expands("flow.tensor.store")
def store(op: Any) -> str:
    (value,), (tensor,), _, indices = op.segments
    return f"%t = tensor.insert {value} into {tensor}[{joined(indices)}] : {tensor.type}\nreturn %t"


@mlirguard.expands("flow.tensor.slice")
def slice_(op: Any) -> str:
    (tensor,), _, starts, _, sizes = op.segments
    type_ = op.result_types[0]
    place = f"[{joined(starts)}] [{joined(mixed(type_.shape, sizes))}] [{joined([1] * type_.rank)}]"
    return f"%t = tensor.extract_slice {tensor}{place} : {tensor.type} to {type_}\nreturn %t"


@mlirguard.expands("flow.tensor.update")
def update(op: Any) -> str:
    (target,), _, starts, (part,), sizes = op.segments
    place = f"[{joined(starts)}] [{joined(mixed(part.type.shape, sizes))}] [{joined([1] * part.type.rank)}]"
    return f"%t = tensor.insert_slice {part} into {target}{place} : {part.type} into {target.type}\nreturn %t"


@mlirguard.expands("flow.tensor.reshape")
def reshape(op: Any) -> str:
    code, ((tensor,), _, sizes) = Code(), op.segments
    return code.text(reshaped(code, tensor, op.result_types[0].shape, sizes))


def reshaped(code: Code, tensor: Any, shape: list[int], dynamic: Any) -> Value:
    type_, listing = tensor_type(shape, tensor.type.element_type), f"tensor<{len(shape)}xindex>"
    sizes = code(f"tensor.from_elements {joined(map(code.index, mixed(shape, dynamic)))} : {listing}")
    return code(f"tensor.reshape {tensor}({sizes}) : ({tensor.type}, {listing}) -> {type_}", type_)
