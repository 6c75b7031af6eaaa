"""Spells the ops of the user's allocators as `memref.alloc` and `memref.dealloc`, and back again."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Attribute, Module, Op, context, ir, walk
from mlirguard.ir.layouts import dynamic_axes
from mlirguard.ir.locations import describe
from mlirguard.ir.properties import recreated, with_properties
from mlirguard.ir.structure import SEGMENTS
from mlirguard.ir.symbols import HEAP_MARK
from mlirguard.ops import Storage, own
from mlirguard.support.errors import Unsupported

# An op that was respelt carries its pool's number, and the attributes that it had.
_POOL, _WRITTEN = "mlirguard.pool", "mlirguard.written"
# On a site of the ordinary heap, whose mark is only lent.
_LENT = "mlirguard.lent"


def pool_of(op: Op) -> int:
    """Of an op that `as_one_pool` has respelt; 0 for any other."""
    return int(op.attributes[_POOL].value) if _POOL in op.attributes else 0


@contextlib.contextmanager
def as_one_pool(module: Module) -> Iterator[None]:
    """Changes `module`, so that it can be read as if no allocator were declared, as none is in here.

    An order that suits one stack for all the pools suits each of them.
    """
    with context():
        for op in walk(module.operation):
            if pool := own.pool_of(op):
                _respell(op, pool)
            elif ops.facts(op.name).allocates is Storage.HEAP and HEAP_MARK not in op.attributes:
                op.attributes[HEAP_MARK] = op.attributes[_LENT] = ir.UnitAttr.get()
    declared, own.ALLOCATORS[:] = list(own.ALLOCATORS), []
    try:
        yield
    finally:
        own.ALLOCATORS[:] = declared


def _respell(op: Op, pool: int) -> None:
    attributes = {_POOL: b.attribute(str(pool)), _WRITTEN: ir.DictAttr.get(with_properties(op))}
    types = [value.type for value in (*op.results, *op.operands)]
    if not types or not isinstance(types[0], ir.MemRefType):
        raise Unsupported(f"{describe(op)} does not take or give just one memref")
    if ops.facts(op.name).can_free and len(types) == 1:
        recreated(op, "memref.dealloc", attributes)
    elif len(op.results) == 1 and types[1:] == [b.type_("index")] * len(dynamic_axes(types[0])):
        recreated(op, "memref.alloc", attributes | {SEGMENTS: b.segments(len(op.operands), 0)})
    else:
        raise Unsupported(f"{describe(op)} has other operands than its buffer, or its dynamic sizes")


def restore(op: Op, pool: int) -> None:
    """Make a site or a free an op of that pool's allocator. With pool 0, it stays on the ordinary heap."""
    written: dict[str, Attribute] = {}
    if pool and pool_of(op) == pool:
        written = {item.name: item.attr for item in ir.DictAttr(op.attributes[_WRITTEN])}
    for name in (_POOL, _WRITTEN, *((_LENT, HEAP_MARK) if _LENT in op.attributes else ())):
        if name in op.attributes:
            del op.attributes[name]
    if pool:
        name, flag = own.ALLOCATORS[pool - 1][ops.facts(op.name).can_free]
        if SEGMENTS in written and SEGMENTS in op.attributes:
            written[SEGMENTS] = b.segments(len(op.operands), *[0] * (len(list(written[SEGMENTS])) - 1))
        recreated(op, name, written | ({flag: ir.UnitAttr.get()} if flag else {}))
