"""Takes a function's frees away, so that lifetimes can be derived afresh from the uses."""

from __future__ import annotations

from collections.abc import Callable

from mlirguard.flow.buffer_flow import (
    FunctionFlow,
)
from mlirguard.flow.buffer_ops import (
    is_realloc,
)
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Attribute, Op, Type, Value, ir
from mlirguard.ir.editing import attributes_of
from mlirguard.ir.layouts import contiguous, dynamic_axes
from mlirguard.ir.structure import producer, terminator
from mlirguard.ir.types import DYNAMIC

from ..dialects import bufferization
from ..dialects.bufferization import clone_unless_owned


def remove_free(release: Op, kept: list[bool], may_alias: Callable[[Value, Value], bool]) -> list[Value]:
    """Stop `release` from freeing the buffers that are not `kept`. Returns values that may now be unused."""
    suspects = list(release.operands)
    if release.name == bufferization.CONDITIONAL_FREE:
        suspects += bufferization.narrow(release, kept, may_alias)
    release.erase()
    return suspects


def conditional_clones(flow: FunctionFlow) -> list[Value]:
    """The returned values that are a buffer if the function owns it, and otherwise its clone."""
    returned = dict.fromkeys(value for op in flow.returns for value in op.operands)
    return [value for value in returned if clone_unless_owned(value) is not None]


def always_clone(value: Value) -> None:
    """Make one of `conditional_clones` a clone on both sides, which then needs no ownership flag."""
    clone, branch = clone_unless_owned(value), producer(value)
    assert clone is not None and branch is not None
    terminator(clone.block).operands[ir.OpResult(value).result_number] = clone.operands[0]
    clone.move_after(branch)
    value.replace_all_uses_with(clone.result)


def as_alloc(site: Op) -> Op | None:
    """Spell a clone or a realloc as an allocation and a copy. None if its layout forbids that."""
    source, type_ = site.operands[0], site.result.type
    if (dense := contiguous(type_)) is None:
        return None
    with b.at(site):
        if is_realloc(site):
            alloc = b.alloc(dense, site.operands[1:], **attributes_of(site))
            size = site.operands[1] if len(site.operands) > 1 else b.constant(dense.shape[0])
            common = b.binary("arith.minsi", b.dim(source, 0), size)
            prefix = ir.MemRefType.get([DYNAMIC], dense.element_type, memory_space=dense.memory_space)
            b.create("memref.copy", [b.dense_view(each, prefix, [common]) for each in (source, alloc)])
        else:
            alloc = _dense_copy(source, dense, attributes_of(site))
        site.result.replace_all_uses_with(b.cast(alloc, type_))
    site.erase()
    return producer(alloc)


def return_copy(end: Op, value: Value) -> None:
    """Have the return `end` hand out a fresh copy of `value`."""
    with b.at(end, value.location):
        if (dense := contiguous(value.type)) is None:
            copy = b.value("bufferization.clone", [value], value.type)
        else:
            copy = b.cast(_dense_copy(value, dense, {}), value.type)
    end.replace_uses_of_with(value, copy)


def _dense_copy(source: Value, dense: Type, attributes: dict[str, Attribute]) -> Value:
    copy = b.alloc(dense, [b.dim(source, axis) for axis in dynamic_axes(dense)], **attributes)
    b.create("memref.copy", [source, copy])
    return copy
