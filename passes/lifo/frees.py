"""Takes a function's frees away, so that lifetimes can be derived afresh from the uses."""

from __future__ import annotations

from collections.abc import Callable

from mlirguard.flow.buffer_flow import FunctionFlow, producer, released_by
from mlirguard.ir.bindings import Op, Value, ir

from ..building import SEGMENTS, Builder, attributes_of, boolean, contiguous, dynamic_axes
from .placement import terminator
from .survey import clone_unless_owned


def remove_free(release: Op, kept: list[bool], may_alias: Callable[[Value, Value], bool]) -> list[Value]:
    """Stop `release` from freeing the buffers that are not `kept`. Returns values that may now be unused."""
    suspects = list(release.operands)
    if release.name == "bufferization.dealloc":
        suspects += _narrow(release, kept, may_alias)
    release.erase()
    return suspects


def _narrow(release: Op, kept: list[bool], may_alias: Callable[[Value, Value], bool]) -> list[Value]:
    """Give the results of a bufferization.dealloc their values without it, and free only the `kept`."""
    builder = Builder(release)
    buffers = released_by(release)
    conditions = list(release.operands)[len(buffers) : 2 * len(buffers)]
    retained = list(release.operands)[2 * len(buffers) :]
    entries = list(zip(buffers, conditions, kept, strict=True))
    if any(kept):
        operands = [entry[part] for part in (0, 1) for entry in entries if entry[2]]
        segments = {SEGMENTS: ir.DenseI32ArrayAttr.get([sum(kept), sum(kept), len(retained)])}
        flags = list(
            builder.op(release.name, operands + retained, [boolean()] * len(retained), segments).results
        )
    else:
        flags = [builder.constant(0, boolean())] * len(retained)
    for position, survivor in enumerate(retained):
        for buffer, condition, stays in entries:
            if not stays and may_alias(buffer, survivor):
                same = builder.compare("eq", builder.address(buffer), builder.address(survivor))
                flags[position] = builder.arith(
                    "ori", flags[position], builder.arith("andi", condition, same)
                )
        release.results[position].replace_all_uses_with(flags[position])
    return flags


def conditional_clones(flow: FunctionFlow) -> list[Value]:
    """The returned values that are a buffer if the function owns it, and otherwise its clone."""
    returned = dict.fromkeys(value for op in flow.returns for value in op.operands)
    return [value for value in returned if clone_unless_owned(value) is not None]


def always_clone(value: Value) -> None:
    """Make one of `conditional_clones` a clone on both sides, which then needs no ownership flag."""
    clone, branch = clone_unless_owned(value), producer(value)
    assert clone is not None
    terminator(clone.block).operands[value.result_number] = clone.operands[0]
    clone.move_after(branch)
    value.replace_all_uses_with(clone.result)


def as_alloc(site: Op) -> Op | None:
    """Spell a clone or a realloc as an allocation and a copy. None if its layout forbids that."""
    source, type_ = site.operands[0], site.result.type
    if (dense := contiguous(type_)) is None:
        return None
    builder = Builder(site)
    attributes = {name: value for name, value in attributes_of(site).items() if name != SEGMENTS}
    if site.name == "bufferization.clone":
        alloc = builder.alloc(dense, [builder.dim(source, axis) for axis in dynamic_axes(dense)], attributes)
        builder.op("memref.copy", [source, alloc.result])
    else:
        alloc = builder.alloc(dense, list(site.operands)[1:], attributes)
        size = site.operands[1] if len(site.operands) > 1 else builder.constant(dense.shape[0])
        common = builder.arith("minsi", builder.dim(source, 0), size)
        shape = [ir.ShapedType.get_dynamic_size()]
        prefix = ir.MemRefType.get(shape, dense.element_type, memory_space=dense.memory_space)
        builder.op(
            "memref.copy", [builder.dense_view(each, prefix, [common]) for each in (source, alloc.result)]
        )
    site.result.replace_all_uses_with(builder.cast(alloc.result, type_))
    site.erase()
    return alloc


def return_copy(end: Op, value: Value) -> None:
    """Have the return `end` hand out a fresh copy of `value`."""
    builder = Builder(end, value.location)
    dense = contiguous(value.type)
    if dense is None:
        copy = builder.op("bufferization.clone", [value], [value.type]).result
    else:
        alloc = builder.alloc(dense, [builder.dim(value, axis) for axis in dynamic_axes(dense)])
        builder.op("memref.copy", [value, alloc.result])
        copy = builder.cast(alloc.result, value.type)
    end.replace_uses_of_with(value, copy)
