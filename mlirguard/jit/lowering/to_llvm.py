"""Takes a bufferized module to the LLVM dialect, with its guards."""

from __future__ import annotations

import functools
import itertools
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Block, Module, Op, PassManager, children, context, ir, run_passes, walk
from mlirguard.ir.symbols import functions, has_body, symbol_name
from mlirguard.ir.types import Array
from mlirguard.jit.gaps import own_step, refusal
from mlirguard.jit.guards import Guarding, guard_function
from mlirguard.jit.guards.calls import Calls
from mlirguard.jit.guards.sites import Sites
from mlirguard.jit.lowering.arithmetic import drop_fast_math, pin_roundings, split_fused_products
from mlirguard.jit.lowering.expansion import expand, outline_of
from mlirguard.jit.records import JitOptions
from mlirguard.model.modules import only_entry
from mlirguard.results import GapKind

_SMALL_FLOATS = re.compile(r"bf16|f[468]E\d")
_PRINTS = re.compile(r"vector\.print|@(?:print|put|rtclock)")
_DIALECTS = re.compile(
    r"(?:affine|arith|bufferization|builtin|cf|complex|func|index|linalg|llvm|math|memref|scf|ub|vector)\."
)
_VIEWS = r"memref\.(?:subview|\w+_shape|extract_|reshape)"
_OPS_A_BLOCK = 256
# Each pass, and the ops that call for it.
_PASSES = (
    ("memref-expand", r"memref\.(?:reshape|atomic_rmw)"),
    ("expand-strided-metadata", _VIEWS),
    ("lower-affine", rf"affine\.|{_VIEWS}"),
    ("arith-expand", r"ceildiv|floordiv|scaling_"),
    ("convert-math-to-funcs", r"math\.ipowi"),
    ("math-expand-ops{ops=clampf}", r"math\.clampf"),
    ("convert-scf-to-cf", r"scf\.|math\.ipowi"),
    ("convert-math-to-llvm{approximate-log1p=false}", r"math\."),
    ("convert-math-to-libm", r"math\.(?:erf|cbrt|log1p|a\w+h)"),
    ("convert-vector-to-llvm{force-32bit-vector-indices=false}", r"vector\."),
    ("convert-to-llvm,reconcile-unrealized-casts,canonicalize{region-simplify=disabled}", ""),
)
_VECTOR_SCHEDULE = """
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %functions = transform.structured.match ops{["func.func"]} in %module
        : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %functions {
      transform.apply_patterns.vector.lower_scan
      transform.apply_patterns.vector.lower_contraction lowering_strategy = "outerproduct"
      transform.apply_patterns.vector.lower_outerproduct
    } : !transform.any_op
    transform.yield
  }
}"""


@dataclass
class Lowered:
    module: Module
    # Whether any function is meant for LLVM's optimiser. The others are marked to be left alone.
    optimise: bool
    has_reversible_loops: bool = False
    # The code may write to memory where no guard sees it.
    opaque: bool = False
    # Arrays whose addresses are in the code.
    held: tuple[Array, ...] = ()
    pass_seconds: float = 0.0
    has_mutable_globals: bool = True
    assumptions: Sequence[str] = ()


def lower(module: Module, entry: str, options: JitOptions, sites: Sites, eager: bool) -> Lowered:
    module = only_entry(module, entry)
    _strip(module)
    _refuse_foreign_ops(module, options)
    outline = outline_of(module)
    with own_step(), context(), ir.Location.unknown():
        module = expand(module, outline, sites)
        calls = Calls(module, sites)
        guarding = Guarding(calls, options, entry, eager, prints=_PRINTS.search(outline) is not None)
        for name, function in functions(module).items():
            if has_body(function):
                _keep_inside(function, name == entry)
                guard_function(guarding, function)
        held = {
            name: found.contents for name, found in guarding.globals.items() if found.contents is not None
        }
        mutable = any("constant" not in guarding.symbols[name].attributes for name in guarding.globals)
        for name in held:
            guarding.symbols[name].erase()
        hot = guarding.hot | _lower_arithmetic(calls, outline)
        started = time.process_time()
        lower_to_llvm(module)
        seconds = time.process_time() - started
        refuse_leftovers(module)
        shield_cold_functions(module, hot if guarding.hot else set())
    opaque = "llvm." in outline.replace("llvm.emit_c_interface", "")
    return Lowered(
        module,
        bool(guarding.hot),
        guarding.has_reversible_loops,
        opaque,
        tuple(held.values()),
        seconds,
        mutable,
    )


def _keep_inside(function: Op, is_entry: bool) -> None:
    """LLVM then compiles no wrappers, and the function cannot clash with one of a library."""
    if "llvm.emit_c_interface" in function.attributes:
        del function.attributes["llvm.emit_c_interface"]
    if not is_entry:
        function.attributes["llvm.linkage"] = b.attribute("#llvm.linkage<internal>")


def _strip(module: Module) -> None:
    """Drop what is not code, and the attributes that may describe another machine."""
    for name in list(module.operation.attributes):
        del module.operation.attributes[name]
    for op in reversed(list(children(module.body))):
        if op.name not in ("func.func", "memref.global") and not op.name.startswith("llvm."):
            op.erase()


def _refuse_foreign_ops(module: Module, options: JitOptions) -> None:
    for op in walk(module.operation):
        name = op.name
        if not _DIALECTS.match(name) and name not in (*options.alloc_ops, *options.free_ops):
            raise refusal(op, kind=GapKind.UNKNOWN_OP)


@functools.cache
def _vector_schedule() -> Module:
    return ir.Module.parse(_VECTOR_SCHEDULE, context())


def _lower_arithmetic(calls: Calls, outline: str) -> set[str]:
    module = calls.module
    if "vector.mask" in outline:
        run_passes(module, "func.func(lower-vector-mask)")
    if "vector.multi_reduction" in outline:
        run_passes(module, "func.func(lower-vector-multi-reduction)")
    if re.search(r"vector\.(?:scan|contract|outerproduct)", outline):
        from torch_mlir._mlir_libs import _mlirTransformInterpreter

        schedule: Any = _vector_schedule()
        sequence = schedule.body.operations[0]
        _mlirTransformInterpreter.apply_named_sequence(module.operation, sequence, schedule.operation)
        split_fused_products(module)
    if "fastmath" in outline:
        drop_fast_math(module)
    has_small_floats = _SMALL_FLOATS.search(outline) is not None
    if has_small_floats or re.search(r"expm1|fpowi|complex\.", outline):
        return pin_roundings(module, calls, has_small_floats)
    return set()


def lower_to_llvm(module: Module) -> None:
    """Setting a pass up costs more than running it on a small module, so only the needed ones run."""
    module.operation.verify()
    for function in functions(module).values():
        for block in list(function.regions[0].blocks):
            _cut_long_block(block)
    present = " ".join({op.name for op in walk(module.operation)})
    passes = [name for name, needed in _PASSES if re.search(needed, present)]
    manager = PassManager.parse(f"builtin.module({','.join(passes)})")
    manager.enable_verifier(False)
    manager.run(module.operation)
    module.operation.verify()


def _cut_long_block(block: Block) -> None:
    """For each loop, convert-scf-to-cf records the move of every op after it, which is quadratic."""
    if len(block.operations) <= _OPS_A_BLOCK:
        return
    ops = list(children(block))
    pieces = [block]
    for start in range(_OPS_A_BLOCK, len(ops), _OPS_A_BLOCK):
        pieces.append(pieces[-1].create_after())
        for op in ops[start : start + _OPS_A_BLOCK]:
            pieces[-1].append(op)
    for piece, following in itertools.pairwise(pieces):
        with ir.InsertionPoint(piece), ops[0].location:
            ir.Operation.create("cf.br", successors=[following])


def refuse_leftovers(module: Module) -> None:
    left = [op for op in walk(module.operation)[1:] if not op.name.startswith(("llvm.", "omp."))]
    if left:
        culprit = next((op for op in left if not op.name.startswith("builtin.")), left[0])
        raise refusal(culprit, kind=GapKind.OWN_STEP)


def shield_cold_functions(module: Module, hot: set[str]) -> None:
    """Even at level 0, LLVM's back end optimises any function that lacks these marks."""
    for op in children(module.body):
        if op.name == "llvm.func" and has_body(op) and symbol_name(op) not in hot:
            for contrary in ("always_inline", "minsize", "optsize"):
                if contrary in op.attributes:
                    del op.attributes[contrary]
            op.attributes["optimize_none"] = op.attributes["no_inline"] = ir.UnitAttr.get()
