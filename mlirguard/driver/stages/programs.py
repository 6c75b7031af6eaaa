"""Hands a judged form to the JIT."""

from __future__ import annotations

from mlirguard import ops
from mlirguard.driver.compiling import Form
from mlirguard.driver.options import Options
from mlirguard.frontends.tm_tensor import lower_tm_tensor
from mlirguard.ir.bindings import Module, Op, clone, context, ir, run_passes, walk
from mlirguard.ir.reading.parsing import diagnostics_of
from mlirguard.ir.symbols import HEAP_MARK, functions, signature
from mlirguard.ir.types import element_type
from mlirguard.jit import GuardedProgram, JitOptions
from mlirguard.jit.guards.dialects.packing import is_of_flags
from mlirguard.lifetimes import heap_allocations
from mlirguard.model import modules
from mlirguard.ops.scaling import at_vscale
from mlirguard.results import GapKind, Location, Rule
from mlirguard.support.errors import Unsupported

_BUFFERIZE = "bufferize-function-boundaries allow-return-allocs-from-loops"


def build_program(
    form: Form,
    entry: str,
    source: Module,
    options: Options,
    vscale: int = 1,
    known_races: frozenset[Location] = frozenset(),
) -> GuardedProgram:
    ignored = options.ignore
    module = None
    if entry in functions(form.buffers.module):
        module = modules.only_entry(form.buffers.module, entry)
        if form.buffers.contents.has_tensors and form.lowered is None:
            module = _bufferized_to_run(module)
            # Nothing frees the buffers made just now. The static stage has judged the user's own.
            ignored |= {Rule.LEAK}
        for op in heap_allocations(module, [entry]):
            op.attributes[HEAP_MARK] = ir.UnitAttr.get(context())
        module = at_vscale(module, vscale)
    jit_options = JitOptions(
        pool=options.pool,
        ignored=ignored,
        shared_libs=options.shared_lib,
        runtime_lib=options.runtime_lib,
        alloc_fn=options.alloc_fn,
        free_fn=options.free_fn,
        arg_strides=options.arg_strides,
        max_stack_bytes=options.max_stack_bytes,
        may_alias=options.may_alias,
        known_races=known_races,
        # The reference gives a byte a lane. If the source counts on that, no pass is to blame.
        packs_flags=form.buffers.contents.uses("vector") and not _moves_flags(source),
    )
    lowered = at_vscale(form.lowered.module, vscale) if form.lowered else None
    return GuardedProgram(
        module, entry, signature(functions(source)[entry]), jit_options, lowered, source_module=source
    )


def _bufferized_to_run(module: Module) -> Module:
    """Bufferize the tensors left beside the user's frees, keeping the new buffers off the pool."""
    own, unit = "mlirguard.own_allocation", ir.UnitAttr.get(context())
    for op in walk(module.operation):
        if _allocates(op):
            op.attributes[own] = unit
    lower_tm_tensor(module)
    complaint = ""
    # The analysis refuses a to_tensor without `restrict`; copying before each write needs none.
    for options in (_BUFFERIZE, f"{_BUFFERIZE} copy-before-write"):
        attempt = clone(module)
        try:
            run_passes(attempt, f"convert-elementwise-to-linalg,one-shot-bufferize{{{options}}}")
        except ir.MLIRError as error:
            complaint = "; ".join(note.message for note in diagnostics_of(error)[:1])
            continue
        for op in walk(attempt.operation):
            if own in op.attributes:
                del op.attributes[own]
            elif _allocates(op):
                op.attributes[HEAP_MARK] = unit
        return attempt
    raise Unsupported(
        f"the tensors left in the module cannot be bufferized to run it: {complaint}", GapKind.OWN_STEP
    )


def _allocates(op: Op) -> bool:
    return ops.facts(op.name).allocates is ops.Storage.HEAP


def _moves_flags(module: Module) -> bool:
    """Whether it loads or stores a vector of i1."""
    return any(
        is_of_flags(value.type) and element_type(op.operands[position].type) == value.type.element_type
        for op in walk(module.operation)
        if (position := ops.facts(op.name).indexed) is not None
        for value in (*op.operands, *op.results)
    )
