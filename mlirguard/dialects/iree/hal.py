"""The hal dialect: a dispatch's bindings and push constants, and the tensors that cross the ABI."""

from __future__ import annotations

import math
import re
from typing import Any

from torch_mlir import ir

import mlirguard

from .code import DYNAMIC, Code, Value, joined, memref_type, mixed
from .editing import computed_from, ops_in, producer
from .flow import reshaped
from .tensor_ext import flattened, is_divisible, reread
from .util import conditions

_SUBSPAN, _CONSTANT = "hal.interface.binding.subspan", "hal.interface.constant.load"
_RELEASE = "iree.release_binding"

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


@mlirguard.prepares
def release_bindings(module: ir.Module) -> None:
    """Mark where a subspan could be written back from a copy, as no other would miss its writes."""
    for function in ops_in(module, "func.func"):
        subspans, blocks = ops_in(function, _SUBSPAN), function.regions[0].blocks
        names = [op.attributes["name"] for op in subspans]
        for op, name in zip(subspans, names, strict=True):
            if op.parent == function and len(blocks) == 1 and names.count(name) == 1:
                op.attributes["is_released"] = ir.UnitAttr.get()
                place = ir.InsertionPoint(list(blocks[0])[-1])
                ir.Operation.create(_RELEASE, (), [op.result], {"name": name}, loc=op.location, ip=place)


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
        can_copy = op.attribute("is_released") and op.mlir.parent.name == "func.func" and not start
        if not (can_copy and _is_same_storage(buffer.type.element_type, element)):
            return None
        return code.text(_copy_of(code, buffer, view, dynamic))
    if is_whole := not start and buffer.type == wanted:
        code.require_sizes(buffer, dynamic)
    if alignment := op.attribute("alignment"):
        buffer = code(f"memref.assume_alignment {buffer}, {alignment} : {buffer.type}", buffer.type)
    return code.text(buffer if is_whole else _viewed(code, buffer, start, view.shape, dynamic))


def _is_same_storage(old: ir.Type, new: ir.Type) -> bool:
    """Other changes of type, such as from i1 to i8 or from f64 to f32, convert each element."""
    if not is_divisible(old, new) or 1 in (old.width, new.width):
        return False
    return old.width == new.width or "i8" in (str(old), str(new))


def _copy_of(code: Code, buffer: Any, view: ir.Type, dynamic: Any) -> Value:
    """A view of another element type, which a memref cannot have."""
    copy = code(f"memref.alloc({joined(dynamic)}) : {memref_type(view)}", memref_type(view))
    _fill(code, copy, reread(code, flattened(code, code.as_tensor(buffer)), view.element_type))
    return copy


def _fill(code: Code, buffer: Any, flat: Value) -> None:
    place = f"[0] [{code.count(buffer)}] [1] : {flat.type} to {flat.type}"
    part = code(f"tensor.extract_slice {flat}{place}", flat.type)
    code.copy_into(reshaped(code, part, buffer.type.shape, code.dynamic_sizes(buffer)), buffer)


@mlirguard.expands(_RELEASE)
def release(op: Any) -> str:
    code, (view,) = Code(), op.operands
    if (origin := producer(view.mlir)) is not None and origin.name == _SUBSPAN:
        return ""
    buffer, element = op.argument(op.attribute("name"), view.type), view.type.element_type
    if buffer.type.element_type != element:
        whole = reread(code, flattened(code, code.as_tensor(buffer)), element)
        part = flattened(code, code.as_tensor(view))
        place = f"[0] [{code.size(part, 0)}] [1] : {part.type} into {whole.type}"
        whole = code(f"tensor.insert_slice {part} into {whole}{place}", whole.type)
        _fill(code, buffer, reread(code, whole, buffer.type.element_type))
    return code.text()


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
