"""The hal dialect: a dispatch's bindings and push constants, and the tensors that cross the ABI."""

from __future__ import annotations

import math
import re
from typing import Any

from torch_mlir import ir

import mlirguard

from .code import DYNAMIC, Code, Value, joined, memref_type, mixed
from .editing import computed_from, ops_in, producer
from .util import conditions

_SUBSPAN, _CONSTANT = "hal.interface.binding.subspan", "hal.interface.constant.load"

mlirguard.describe("hal.tensor.barrier", "hal.tensor.transients", kind="identity")
mlirguard.describe("hal.buffer_view.assert", kind="ignored")

# A handle holds nothing that is compared.
for _handle in ("buffer", "buffer_view", "device", "fence"):
    mlirguard.expands_type(f"!hal.{_handle}")(lambda _: "i1")


@mlirguard.prepares
def name_bindings(module: ir.Module) -> None:
    """Subspans are the same buffer if they have the same name. An encoding lays its data out another way."""
    for op in ops_in(module, _SUBSPAN):
        name = f"binding {op.attributes['binding'].value}"
        if next(iter(op.attributes["operandSegmentSizes"])):
            name += _place(op.operands[0])
        if encoding := re.search(r"tensor<[^<>]*(?:<\w+>)?, (.*)>>", str(op.result.type)):
            name += f" in the encoding {encoding[1]}"
        op.attributes["name"] = ir.StringAttr.get(name)


def _place(offset: ir.Value) -> str:
    if (op := producer(offset)) is not None and op.name == "arith.constant":
        return f" at byte {op.attributes['value'].value}" if op.attributes["value"].value else ""
    origins = []
    for value in computed_from([offset]):
        if (op := producer(value)) is None:
            origins.append(f"argument {ir.BlockArgument(value).arg_number}")
        elif op.name == _CONSTANT:
            origins.append(f"push constant {op.attributes['ordinal'].value}")
    return f" at an offset from {' and '.join(sorted(set(origins))) or 'constants'}"


@mlirguard.expands(_SUBSPAN)
def subspan(op: Any) -> str | None:
    code, (offset, dynamic), view = Code(), op.segments, op.result_types[0]
    element, start = view.element_type, 0
    if offset and offset[0].constant and view.has_static_shape and view.get_strides_and_offset()[1]:
        start = offset[0].constant * 8 // getattr(element, "width", 64)
    wanted = ir.MemRefType.get([start + math.prod(view.shape)], element) if start else memref_type(view)
    buffer = op.argument(op.attribute("name"), wanted)
    if buffer.type.element_type != element:
        return None
    if is_whole := not start and buffer.type == wanted:
        code.require_sizes(buffer, dynamic)
    if alignment := op.attribute("alignment"):
        buffer = code(f"memref.assume_alignment {buffer}, {alignment} : {buffer.type}", buffer.type)
    return code.text(buffer if is_whole else _viewed(code, buffer, start, view.shape, dynamic))


def _viewed(code: Code, buffer: Any, start: int, shape: list[int], dynamic: Any) -> Value:
    sizes = mixed(shape, dynamic)
    strides: list[Any] = []
    stride: Any = 1
    for size in reversed(sizes):
        strides.insert(0, stride)
        is_known = isinstance(stride, int) and isinstance(size, int)
        stride = stride * size if is_known else code.arith("muli", stride, size)
    layout = ir.StridedLayoutAttr.get(start, [each if isinstance(each, int) else DYNAMIC for each in strides])
    type_ = ir.MemRefType.get(shape, buffer.type.element_type, layout)
    place = f"offset: [{start}], sizes: [{joined(sizes)}], strides: [{joined(strides)}]"
    return code(f"memref.reinterpret_cast {buffer} to {place} : {buffer.type} to {type_}", type_)


@mlirguard.expands(_CONSTANT)
def push_constant(op: Any) -> str:
    code, value = Code(), op.argument(f"push constant {op.attribute('ordinal')}", op.result_types[0])
    if not isinstance(value.type, ir.FloatType):
        for condition in conditions(code, value, {"udiv": op.attribute("alignment", 0)})[1:]:
            code.require(condition, "a push constant is not aligned as stated")
        if allowed := op.attribute("values"):
            numbers = [code(f"arith.constant {number} : {value.type}") for number in allowed]
            equal = [code(f"arith.cmpi eq, {value}, {number} : {value.type}") for number in numbers]
            code.require(code.all_of(equal, "ori"), "a push constant has none of the stated values")
    return code.text(value)


def _argument_number(operand: Any) -> int | None:
    return ir.BlockArgument(operand.mlir).arg_number if producer(operand.mlir) is None else None


@mlirguard.expands("hal.tensor.import")
def import_(op: Any) -> str | None:
    code, ((view,), sizes, *others) = Code(), op.segments
    if (number := _argument_number(view)) is None or others[1:2] not in ([], [()]):
        return None
    tensor = op.argument(f"the tensor in argument {number}", op.result_types[0])
    code.require_sizes(tensor, sizes)
    return code.text(tensor)


@mlirguard.expands("hal.buffer_view.dim")
def dim(op: Any) -> str | None:
    if (number := _argument_number(op.operands[0])) is None:
        return None
    return Code().text(op.argument(f"size {op.attribute('index')} of argument {number}", "index"))


@mlirguard.expands("hal.tensor.alias")
def alias(op: Any) -> str | None:
    (tensor,), _, (storage,), *_ = op.segments
    if (number := _argument_number(storage)) is None:
        return None
    op.result(f"what is stored in argument {number}", tensor)
    return Code().text(tensor)


@mlirguard.expands("hal.tensor.export")
def export(op: Any) -> str | None:
    uses = list(op.mlir.result.uses)
    if not uses or any(use.owner.operation.name != "func.return" for use in uses):
        return None
    op.result(f"the tensor in result {min(use.operand_number for use in uses)}", op.operands[0])
    return "%handle = arith.constant false\nreturn %handle"
