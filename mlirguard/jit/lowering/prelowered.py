"""Prepares a module that the user's pipeline took to the LLVM dialect. Only its allocator is replaced."""

from __future__ import annotations

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Module, Op, Value, children, clone, context, ir, run_passes, walk
from mlirguard.ir.editing import Replacements
from mlirguard.ir.structure import uses_of
from mlirguard.ir.symbols import HEAP_MARK, has_body, symbol_name
from mlirguard.jit.gaps import own_step, refusal
from mlirguard.jit.guards.calls import Calls
from mlirguard.jit.guards.sites import Sites
from mlirguard.jit.lowering import passes
from mlirguard.jit.lowering.barriers import add_barriers
from mlirguard.jit.lowering.expansion import expand
from mlirguard.jit.lowering.host import round_to_bf16_in_software
from mlirguard.jit.lowering.plain_types import make_types_plain, scalable_assumptions
from mlirguard.jit.lowering.roundings import pin_roundings, small_format
from mlirguard.jit.lowering.threads.regions import constant_of
from mlirguard.jit.lowering.threads.simulation import Simulation
from mlirguard.jit.lowering.to_llvm import (
    Lowered,
    leftovers,
    refuse_foreign_ops,
    refuse_leftovers,
    shield_cold_functions,
)
from mlirguard.jit.memrefs import fresh_bytes, stored_bytes
from mlirguard.jit.summary import Summary
from mlirguard.results import GapKind
from mlirguard.runtime import BufferKind
from mlirguard.support.errors import Unsupported

# The C library's functions, and the generic ones that finalize-memref-to-llvm can call instead.
_ALLOCATORS = {"malloc", "aligned_alloc", "_mlir_memref_to_llvm_alloc", "_mlir_memref_to_llvm_aligned_alloc"}
_FREES = {"free", "_mlir_memref_to_llvm_free"}
_FINISHING = "convert-bufferization-to-memref,expand-realloc,convert-linalg-to-loops,convert-vector-to-scf"
_UNGUARDED = "the code in the LLVM dialect has no bad access that fences around its buffers would miss"
_MALLOC_ALIGNMENT = 16
_MAY_FAULT = tuple(
    f"llvm.{name}"
    for name in ("load", "store", "intr.mem", "intr.masked", "intr.trap", "sdiv", "udiv", "srem", "urem")
)


def finish(lowered: Module, entry: str) -> tuple[Module, list[str]]:
    """A copy, in which whatever the user's pipeline left is lowered too; and what a run of it assumes."""
    module = clone(lowered)
    with own_step(), context(), ir.Location.unknown():
        _keep_only(module, entry)
        refuse_foreign_ops(module)
        summary = Summary(module)
        if "llvm.module_asm" in module.operation.attributes:
            raise Unsupported("the module's assembly cannot be compiled", GapKind.UNKNOWN_OP)
        if scalable := scalable_assumptions(summary):
            make_types_plain(module)
        if summary.has("gpu", "async"):
            raise Unsupported("the gpu and async dialects cannot be run amid code that is lowered to LLVM")
        left = leftovers(module)
        if left or scalable:
            for op in left:
                _ready_access(op)
            expand(module, summary, Sites())
            add_barriers(module)
            passes.run_unverified(module, [_FINISHING])
            passes.lower_computations(module, summary)
            pin_roundings(Calls(module, Sites()), small_floats=False)
            passes.lower_to_llvm(module)
    # No stock pass can lower these, so the user's own compiler would not get further either.
    refuse_leftovers(module, GapKind.UNSUPPORTED)
    return module, [_UNGUARDED, *scalable]


def _ready_access(op: Op) -> None:
    """Here no guard moves a vector's lanes, so what MLIR's lowering of an access gets wrong would show."""
    if (position := ops.facts(op.name).indexed) is None:
        return
    if "alignment" in op.attributes:
        del op.attributes["alignment"]
    element = op.operands[position].type.element_type
    moves_a_vector = any(isinstance(value.type, ir.VectorType) for value in (*op.operands, *op.results))
    if moves_a_vector and isinstance(element, ir.IntegerType) and element.width != 8 * stored_bytes(element):
        raise refusal(op, f"cannot be compiled, as MLIR would pack its lanes of {element}", GapKind.OWN_STEP)


def prepare(lowered: Module, memref_form: Module | None, entry: str, sites: Sites, eager: bool) -> Lowered:
    module = clone(lowered)
    with own_step(), context(), ir.Location.unknown():
        calls, replace = Calls(module, sites), Replacements()
        summary = Summary(module)
        simulation = Simulation(calls, summary, entry)
        simulation.lower_tasks()
        if simulation.notes:
            passes.lower_to_llvm(module)
            simulation.teams.bind()
        allocations = _allocations_by_place(memref_form)
        external = {
            symbol_name(op) for op in children(module.body) if op.name == "llvm.func" and not has_body(op)
        }
        for op in walk(module.operation)[1:]:
            callee = op.attributes["callee"].value if "callee" in op.attributes else None
            if callee in external and callee in _ALLOCATORS:
                with b.at(op):
                    replace(op, [_allocate(calls, op, allocations.get(str(op.location), []))])
            elif callee in external and callee in _FREES:
                with b.at(op):
                    calls.checked("free_address", sites.describe(op, op_name="free"), fixed=[op.operands[0]])
                replace(op)
            elif op.name == "llvm.call" or (not eager and op.name.startswith(_MAY_FAULT)):
                with b.at(op):
                    calls.mark(sites.describe(op, op_name=f"the call of @{callee}" if callee else op.name))
        replace.finish()
        if summary.has_type(small_format):
            round_to_bf16_in_software(module)
        if not eager:
            shield_cold_functions(module, set())
    return Lowered(module, optimise=eager, opaque=True, notes=simulation.notes)


def _keep_only(module: Module, entry: str) -> None:
    for op in list(children(module.body)):
        if "transform.with_named_sequence" in op.attributes or op.name.startswith("transform."):
            op.erase()
        elif "sym_name" in op.attributes:
            visibility = "public" if symbol_name(op) == entry else "private"
            op.attributes["sym_visibility"] = ir.StringAttr.get(visibility)
            if visibility == "public" and op.name == "llvm.func":
                op.attributes["linkage"] = b.attribute("#llvm.linkage<external>")
    run_passes(module, "symbol-dce,reconcile-unrealized-casts")


def _allocations_by_place(module: Module | None) -> dict[str, list[Op]]:
    found: dict[str, list[Op]] = {}
    for op in walk(module.operation) if module is not None else []:
        if op.name == "memref.alloc" and not isinstance(op.location, ir.UnknownLoc):
            found.setdefault(str(op.location), []).append(op)
    return found


def _allocate(calls: Calls, op: Op, origins: list[Op]) -> Value:
    """A call is pooled only if every memref.alloc that it may have come from is."""
    pooled = origins and not any(HEAP_MARK in origin.attributes for origin in origins)
    fills = fresh_bytes(origins[0].result.type.element_type if origins else b.type_("f32"))
    size = op.operands[len(op.operands) - 1]
    alignment = constant_of(op.operands[0]) if len(op.operands) == 2 else _padding(op.result)
    if alignment and len(op.operands) == 1:
        # The padding would hide a small overrun; it is not needed if the address comes aligned.
        size = b.value("llvm.sub", [size, _like(size, alignment)], size.type)
    if size.type.width < 64:
        size = b.value("llvm.zext", [size], b.type_("i64"))
    facts = [BufferKind.POOLED if pooled else BufferKind.HEAP, max(alignment or 0, _MALLOC_ALIGNMENT), *fills]
    return calls.checked("malloc", calls.sites.describe(op, op_name="malloc"), facts, [size])


def _like(value: Value, number: int) -> Value:
    return b.value("llvm.mlir.constant", (), value.type, value=ir.IntegerAttr.get(value.type, number))


def _users(value: Value, name: str) -> list[Op]:
    return [use.op for use in uses_of(value) if use.op.name == name]


def _padding(pointer: Value) -> int | None:
    """The alignment that MLIR's lowering adds to the size, and then rounds the address up to."""
    for number in _users(pointer, "llvm.ptrtoint"):
        for bumped in _users(number.result, "llvm.add"):
            for remainder in _users(bumped.result, "llvm.urem"):
                alignment = constant_of(remainder.operands[1])
                if remainder.location == pointer.location and alignment and alignment <= 4096:
                    return alignment
    return None
