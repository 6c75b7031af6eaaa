"""The stock passes that we run. Setting one up costs more than running it, so only the needed ones run."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import (
    Block,
    Module,
    PassManager,
    apply_schedule,
    children,
    context,
    ir,
    walk,
)
from mlirguard.ir.symbols import functions
from mlirguard.jit.lowering.barriers import add_barriers, remove_barriers
from mlirguard.jit.summary import Summary, op_names

_OPS_A_BLOCK = 256
_VIEWS = ops.names(where=lambda facts: facts.view in (ops.View.RESHAPED, ops.View.PART))
_VIEWS = [name for name in _VIEWS if ops.dialect_of(name) == "memref"]
_FROM_LIBM = [f"math.{name}" for name in ("erf", "erfc", "cbrt", "log1p", "acosh", "asinh", "atanh")]

# Each pass, and the ops or dialects that call for it.
_LOOPS = {
    "lower-affine": ["affine"],
    "scf-forall-to-parallel": ["scf.forall"],
}
_COMPUTATIONS = {
    "convert-complex-to-standard": ["complex"],
    "func.func(lower-vector-multi-reduction)": ["vector.multi_reduction"],
}
_TO_LLVM = {
    "memref-expand": ["memref.reshape", "memref.atomic_rmw"],
    "expand-strided-metadata": _VIEWS,
    "lower-affine": ["affine", *_VIEWS],
    "convert-math-to-funcs": ["math.ipowi"],
    "math-expand-ops{ops=clampf}": ["math.clampf"],
    "convert-scf-to-cf": ["scf", "math.ipowi"],
    "convert-math-to-llvm{approximate-log1p=false}": ["math"],
    "convert-math-to-libm": _FROM_LIBM,
    "convert-vector-to-llvm{force-32bit-vector-indices=false}": ["vector"],
    "convert-to-llvm": ["builtin"],
}
_VECTOR_SCHEDULE = """
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %functions = transform.structured.match ops{["func.func", "llvm.func"]} in %module
        : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %functions {
      transform.apply_patterns.vector.lower_scan
      transform.apply_patterns.vector.lower_contraction lowering_strategy = "outerproduct"
      transform.apply_patterns.vector.lower_outerproduct
    } : !transform.any_op
    transform.yield
  }
}"""


def run_unverified(module: Module, passes: Iterable[str]) -> None:
    """The verifier would reject a barrier in the body of a named op."""
    manager = PassManager.parse(f"builtin.module({','.join(passes)})")
    manager.enable_verifier(False)
    manager.run(module.operation)


def _needed(passes: dict[str, list[str]], has: Callable[..., bool]) -> list[str]:
    return [name for name, reasons in passes.items() if has(*reasons)]


def lower_loops(module: Module, summary: Summary) -> None:
    if needed := _needed(_LOOPS, summary.has):
        add_barriers(module)
        run_unverified(module, needed)
        remove_barriers(module)


@functools.cache
def _vector_schedule() -> Module:
    return ir.Module.parse(_VECTOR_SCHEDULE, context())


def lower_computations(module: Module, summary: Summary) -> None:
    if needed := _needed(_COMPUTATIONS, summary.has):
        run_unverified(module, needed)
    if summary.has("vector.scan", "vector.contract", "vector.outerproduct"):
        apply_schedule(module, _vector_schedule())
        _split_fused_products(module)


def _split_fused_products(module: Module) -> None:
    for op in walk(module.operation):
        if op.name == "vector.fma":
            with b.at(op):
                left, right, addend = op.operands
                op.result.replace_all_uses_with(
                    b.binary("arith.addf", addend, b.binary("arith.mulf", left, right))
                )
            op.erase()


def lower_to_llvm(module: Module) -> None:
    module.operation.verify()
    for function in functions(module).values():
        for block in list(function.regions[0].blocks):
            _cut_long_block(block)
    present = op_names(module)
    run_unverified(module, _needed(_TO_LLVM, lambda *names: not present.isdisjoint(names)))
    remove_barriers(module)
    run_unverified(module, ["reconcile-unrealized-casts", "canonicalize{region-simplify=disabled}"])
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
