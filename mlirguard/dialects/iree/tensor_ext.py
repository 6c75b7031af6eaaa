"""The iree_tensor_ext and iree_encoding dialects. A dispatch's tensor is a buffer."""

from __future__ import annotations

from typing import Any

from torch_mlir import ir

import mlirguard

from .code import DYNAMIC, Code, Value, any_strides, joined, mixed
from .flow import reshaped

mlirguard.describe(
    "iree_tensor_ext.compute_barrier.start", "iree_tensor_ext.compute_barrier.end", kind="identity"
)
# An encoding changes where elements lie, and not what a tensor holds.
mlirguard.describe("iree_encoding.set_encoding", "iree_encoding.unset_encoding", kind="identity")


@mlirguard.expands_type("!iree_tensor_ext.dispatch.tensor")
def dispatch_tensor(parameters: str) -> str:
    held = ir.Type.parse(parameters.partition(":")[2])
    is_shaped = isinstance(held, ir.RankedTensorType)
    return str(any_strides(held.shape, held.element_type) if is_shaped else any_strides([], held))


@mlirguard.expands("iree_tensor_ext.dispatch.tensor.load")
def load(op: Any) -> str:
    code = Code()
    return code.text(code.as_tensor(_part(code, op, op.operands[0], op.result_types[0])))


@mlirguard.expands("iree_tensor_ext.dispatch.tensor.store")
def store(op: Any) -> str:
    code, (tensor, buffer, *_) = Code(), op.operands
    # A stride of 0 would put several elements in one place.
    sizes = mixed(op.attribute("static_sizes"), op.segments[-2])
    for size, stride in zip(sizes, mixed(op.attribute("static_strides"), op.segments[-1]), strict=True):
        if not isinstance(stride, int):
            is_apart = [code.arith("cmpi ne,", stride, 0), code.arith("cmpi sle,", size, 1)]
            code.require(code.all_of(is_apart, "ori"), "a store has the stride 0")
    code.copy_into(tensor, _part(code, op, buffer, tensor.type))
    return code.text()


def _part(code: Code, op: Any, buffer: Any, tensor: ir.Type) -> Any:
    lists = [op.attribute(f"static_{name}") for name in ("offsets", "sizes", "strides")]
    if not lists[1]:
        return buffer
    shape: list[int] = []
    extra = len(lists[1]) - tensor.rank
    for size in lists[1]:
        if extra and size == 1 and tensor.shape[len(shape) :][:1] != [1]:
            extra -= 1
        else:
            shape.append(size)
    place = " ".join(f"[{joined(mixed(*pair))}]" for pair in zip(lists, op.segments[-3:], strict=True))
    type_ = any_strides(shape, tensor.element_type)
    return code(f"memref.subview {buffer}{place} : {buffer.type} to {type_}", type_)


@mlirguard.expands("iree_tensor_ext.bitcast", "flow.tensor.bitcast")
def bitcast(op: Any) -> str | None:
    code, ((source,), _, dynamic) = Code(), op.segments
    result = op.result_types[0]
    if not is_divisible(source.type.element_type, result.element_type):
        return None
    bits = reread(code, flattened(code, source), result.element_type)
    return code.text(reshaped(code, bits, result.shape, dynamic))


def is_divisible(*elements: ir.Type) -> bool:
    """Whether the wider of two types holds a whole number of the narrower."""
    narrow, wide = sorted(getattr(element, "width", 0) for element in elements)
    return bool(narrow) and not wide % narrow


def flattened(code: Code, tensor: Any) -> Value:
    return reshaped(code, tensor, [DYNAMIC], [code.count(tensor)])


def reread(code: Code, flat: Value, element: ir.Type) -> Value:
    """The same bits as other elements, low bits first. Zeros fill up the last one."""
    old, new = flat.type.element_type.width, element.width
    count = code.arith("ceildivui", code.arith("muli", code.size(flat, 0), old), new)
    with code.generic(code.empty([count], element)) as body:
        (index,) = body.indices()
        bits = (_split if old > new else _joined)(code, flat, index, old, new)
        body.yielded = code(f"arith.bitcast {bits} : i{new} to {element}")
    return body.results[0]


def _bits(code: Code, flat: Value, index: Any) -> Value:
    element = flat.type.element_type
    zero = code(
        f"arith.bitcast {code(f'arith.constant 0 : i{element.width}')} : i{element.width} to {element}"
    )
    return code(f"arith.bitcast {code.load_or(flat, [index], zero)} : {element} to i{element.width}")


def _split(code: Code, flat: Value, index: Value, old: int, new: int) -> Value:
    whole = _bits(code, flat, code.arith("divui", index, old // new))
    shift = code.arith("muli", code.arith("remui", index, old // new), new)
    shifted = code(f"arith.shrui {whole}, {code(f'arith.index_cast {shift} : index to i{old}')} : i{old}")
    return code(f"arith.trunci {shifted} : i{old} to i{new}")


def _joined(code: Code, flat: Value, index: Value, old: int, new: int) -> Value:
    if old == new:
        return _bits(code, flat, index)
    whole = code(f"arith.constant 0 : i{new}")
    for part in range(new // old):
        bits = _bits(code, flat, code.arith("addi", code.arith("muli", index, new // old), part))
        wide, shift = (
            code(f"arith.extui {bits} : i{old} to i{new}"),
            code(f"arith.constant {part * old} : i{new}"),
        )
        whole = code(f"arith.ori {whole}, {code(f'arith.shli {wide}, {shift} : i{new}')} : i{new}")
    return whole
