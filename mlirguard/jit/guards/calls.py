"""Writes calls to the runtime. Static facts go into the site table, the rest into arguments."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias, cast

from mlirguard import runtime
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Module, Type, Value, ir
from mlirguard.ir.types import DYNAMIC
from mlirguard.jit.guards.sites import Site, Sites
from mlirguard.jit.memrefs import bit_width, shape_of_memref, stored_bytes
from mlirguard.results import GapKind
from mlirguard.runtime import Slot
from mlirguard.support.errors import Unsupported

# An int, or a Value that gives one at run time.
Fact: TypeAlias = Any

SLOT_MARK = "mlirguard.slot"
_POINTER = "!llvm.ptr"
_SIGNATURES = {
    "alloc": "ptr (i64, ...)",
    "realloc": "ptr (i64, ptr, ...)",
    "free": "void (i64, ptr)",
    "free_to_pool": "void (i64, ptr)",
    "free_unless_retained": "void (i64, ...)",
    "global": "ptr (i64, ptr)",
    "adopt": "ptr (i64, ...)",
    "enter_frame": "i64 ()",
    "leave_frame": "void (i64, i64)",
    "save_stack": "i64 ()",
    "restore_stack": "void (i64, i64)",
    "enter_iteration": "void ()",
    "leave_iteration": "void (i64)",
    "reversed": "i64 ()",
    "trap": "void (i64)",
    "check_element": "void (i64, ...)",
    "check_address": "void (i64, ...)",
    "require_record": "void (i64, ptr)",
    "check_view": "void (i64, ...)",
    "view_is_sound": "i64 (i64, ...)",
    "check_layout": "void (i64, ...)",
    "check_collapse": "void (i64, ...)",
    "transfer": "void (i64, ...)",
    "structured": "i64 (i64, ...)",
    "print": "void (i64)",
    "malloc": "ptr (i64, i64)",
    "free_address": "void (i64, ptr)",
    "begin_loop": "void (i64)",
    "next_iteration": "void (i64, ...)",
    "end_loop": "void ()",
    "synchronize": "void (i64)",
    "touch_read": "void (i64, ptr, i64, i64)",
    "touch_write": "void (i64, ptr, i64, i64)",
    "set_body": "void (ptr, i64)",
    "run_team": "void (i64, ...)",
    "thread_number": "i64 ()",
    "team_size": "i64 ()",
    "default_team_size": "i64 ()",
    "meet": "void (i64, ...)",
    "fetch": "void (i64)",
    "new_frame": "ptr (i64, i64)",
    "free_frame": "void (ptr)",
    "decode_float": "f64 (i64, i64, i64, i64, i64)",
    "encode_float": "i64 (f64, i64, i64, i64, i64, i64)",
}


class Calls:
    """The runtime, as one module sees it."""

    def __init__(self, module: Module, sites: Sites) -> None:
        self.module = module
        self.sites = sites
        self._declared: set[str] = set()

    def checked(
        self, name: str, site: Site, facts: Sequence[Fact] = (), fixed: Sequence[Value] = ()
    ) -> Value:
        """Call `mlirguard_NAME(site, *fixed, *the dynamic facts)`."""
        # The lowest integer is the table's mark for a dynamic fact, so it must be passed as one.
        facts = [word(fact) if isinstance(fact, int) and fact == DYNAMIC else fact for fact in facts]
        number = self.sites.add(site, (fact if isinstance(fact, int) else DYNAMIC for fact in facts))
        dynamic = [as_word(fact) for fact in facts if not isinstance(fact, int)]
        return self.plain(name, [word(number), *fixed, *dynamic])

    def plain(self, name: str, arguments: Sequence[Value] = ()) -> Value:
        self.declare(name)
        signature = _SIGNATURES[name]
        result = signature.partition(" ")[0].replace("ptr", _POINTER)
        attributes = {
            "callee": b.attribute(f"@mlirguard_{name}"),
            "operandSegmentSizes": b.segments(len(arguments), 0),
            "op_bundle_sizes": b.segments(),
        }
        if "..." in signature:
            attributes["var_callee_type"] = b.attribute(f"!llvm.func<{signature}>")
        op = b.create("llvm.call", arguments, [] if result == "void" else [b.type_(result)], **attributes)
        return cast(Value, None) if result == "void" else op.result

    def declare(self, name: str) -> None:
        if name not in self._declared:
            self._declared.add(name)
            attributes = {
                "sym_name": ir.StringAttr.get(f"mlirguard_{name}"),
                "function_type": b.attribute(f"!llvm.func<{_SIGNATURES[name]}>"),
            }
            place = ir.InsertionPoint(self.module.body)
            ir.Operation.create("llvm.func", attributes=attributes, regions=1, ip=place)

    def mark(self, site: Site) -> None:
        """Make this the site that a native fault is put down to."""
        address = runtime.address_of("mlirguard_state")
        assert address is not None
        target = pointer_to(address + runtime.RunState.site.offset)
        b.create("llvm.store", [word(self.sites.add(site)), target], volatile_=ir.UnitAttr.get())


def word(number: int) -> Value:
    return b.value("llvm.mlir.constant", (), b.type_("i64"), value=ir.IntegerAttr.get(b.type_("i64"), number))


def as_word(fact: Value) -> Value:
    if isinstance(fact.type, ir.IndexType):
        return b.value("arith.index_cast", [fact], b.type_("i64"))
    if isinstance(fact.type, ir.IntegerType) and fact.type.width < 64:
        return b.value("arith.extui", [fact], b.type_("i64"))
    return fact


def pointer_to(address: int) -> Value:
    return b.value("llvm.inttoptr", [word(address)], b.type_(_POINTER))


def address_in(pointer: Value) -> Value:
    return b.value("llvm.ptrtoint", [pointer], b.type_("i64"))


# ---- Descriptors ----


def descriptor_type(memref: Type) -> Type:
    if isinstance(memref, ir.UnrankedMemRefType):
        return b.type_("!llvm.struct<(i64, ptr)>")
    arrays = f", array<{memref.rank} x i64>" * 2 if memref.rank else ""
    return b.type_(f"!llvm.struct<(ptr, ptr, i64{arrays})>")


def _field(descriptor: Value, type_name: str, *position: int) -> Value:
    place = ir.DenseI64ArrayAttr.get(position)
    return b.value("llvm.extractvalue", [descriptor], b.type_(type_name), position=place)


def _with_field(descriptor: Value, content: Value, *position: int) -> Value:
    place = ir.DenseI64ArrayAttr.get(position)
    return b.value("llvm.insertvalue", [descriptor, content], descriptor.type, position=place)


def _descriptor(memref: Value) -> Value:
    return b.reinterpret(memref, descriptor_type(memref.type))


def record_of(memref: Value) -> Value:
    """The allocated pointer, which leads to the buffer's record."""
    if isinstance(memref.type, ir.UnrankedMemRefType):
        return b.value("llvm.load", [_field(_descriptor(memref), _POINTER, 1)], b.type_(_POINTER))
    return _field(_descriptor(memref), _POINTER, 0)


def data_of(memref: Value) -> Value:
    return _field(_descriptor(memref), _POINTER, 1)


def with_record(memref: Value, record: Value) -> Value:
    return b.reinterpret(_with_field(_descriptor(memref), record, 0), memref.type)


def memref_of(
    record: Value, type_: Type, offset: Fact, sizes: Sequence[Fact], strides: Sequence[Fact]
) -> Value:
    """A view of the buffer that `record` describes; its first field is the data's address."""
    descriptor = _with_field(b.value("llvm.mlir.poison", (), descriptor_type(type_)), record, 0)
    descriptor = _with_field(descriptor, b.value("llvm.load", [record], b.type_(_POINTER)), 1)
    places = [(2,), *((3, i) for i in range(len(sizes))), *((4, i) for i in range(len(sizes)))]
    for place, fact in zip(places, [offset, *sizes, *strides], strict=True):
        descriptor = _with_field(descriptor, word(fact) if isinstance(fact, int) else as_word(fact), *place)
    return b.reinterpret(descriptor, type_)


def view_facts(memref: Value) -> list[Fact]:
    """Where the type states a size or a stride, the compiled code goes by the type, and so do these."""
    descriptor, element = _descriptor(memref), stored_bytes(memref.type.element_type)
    if isinstance(memref.type, ir.UnrankedMemRefType):
        return [runtime.UNRANKED, element, _field(descriptor, "i64", 0), _field(descriptor, _POINTER, 1)]
    shape = shape_of_memref(memref.type)
    facts = [shape.rank, element, _field(descriptor, _POINTER, 0), _field(descriptor, _POINTER, 1)]
    facts.append(_field(descriptor, "i64", 2) if shape.offset is None else shape.offset)
    for array, known in ((3, shape.sizes), (4, shape.strides)):
        facts += [_field(descriptor, "i64", array, i) if n is None else n for i, n in enumerate(known)]
    return facts


# ---- Scratch slots. A vector lies in one as a flat array would in a memref. ----


def slot(which: Slot, offset: int = 0) -> Value:
    address = runtime.address_of("mlirguard_scratch")
    assert address is not None
    number = word(address + which * runtime.SCRATCH_BYTES + offset)
    return b.value("llvm.inttoptr", [number], b.type_(_POINTER), **{SLOT_MARK: ir.UnitAttr.get()})


def _lanes(type_: Type) -> int:
    count: int = math.prod(type_.shape)
    if count * 8 > runtime.SCRATCH_BYTES:
        raise Unsupported(f"{type_} is too large to compile", GapKind.LIMIT)
    return count


def _integers(like: Type, bits: int) -> Type:
    return b.with_element(like, ir.IntegerType.get_signless(bits))


def _reshaped(vector: Value, target: Type) -> Value:
    return vector if vector.type == target else b.value("vector.shape_cast", [vector], target)


def write_slot(which: Slot, content: Value) -> None:
    element = content.type
    if isinstance(element, ir.VectorType):
        element = element.element_type
        content = _reshaped(content, ir.VectorType.get([_lanes(content.type)], element))
    if isinstance(element, ir.ComplexType):
        for position, part in enumerate(("complex.re", "complex.im")):
            target = slot(which, position * stored_bytes(element.element_type))
            b.create("llvm.store", [b.value(part, [content], element.element_type), target])
        return
    bits = _integers(content.type, bit_width(element))
    if isinstance(element, ir.FloatType):
        content = b.value("arith.bitcast", [content], bits)
    content = b.reinterpret(content, bits)
    if bit_width(element) != 8 * stored_bytes(element):
        content = b.value("arith.extui", [content], _integers(bits, 8 * stored_bytes(element)))
    b.create("llvm.store", [content, slot(which)], alignment=b.attribute("64 : i64"))


def read_slot(which: Slot, type_: Type, offset: int = 0) -> Value:
    """Read a vector, an integer or a float."""
    is_vector = isinstance(type_, ir.VectorType)
    element = type_.element_type if is_vector else type_
    flat = ir.VectorType.get([_lanes(type_)], element) if is_vector else type_
    stored = _integers(flat, 8 * stored_bytes(element))
    content = b.value("llvm.load", [slot(which, offset)], stored, alignment=b.attribute("1 : i64"))
    if bit_width(element) != 8 * stored_bytes(element):
        content = b.value("arith.trunci", [content], _integers(flat, bit_width(element)))
    if isinstance(element, ir.FloatType):
        content = b.value("arith.bitcast", [content], flat)
    return _reshaped(b.reinterpret(content, flat), type_)
