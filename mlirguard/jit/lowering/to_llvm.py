"""Takes a bufferized module to the LLVM dialect, with its guards."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Module, Op, children, context, ir, walk
from mlirguard.ir.symbols import functions, has_body, symbol_name, symbols
from mlirguard.ir.types import Array
from mlirguard.jit.gaps import own_step, refusal
from mlirguard.jit.guards import Guarding, guard_function
from mlirguard.jit.guards.calls import Calls
from mlirguard.jit.guards.sites import Sites
from mlirguard.jit.lowering.expansion import expand
from mlirguard.jit.lowering.passes import lower_reductions, lower_to_llvm
from mlirguard.jit.lowering.roundings import pin_roundings
from mlirguard.jit.records import JitOptions
from mlirguard.jit.summary import Summary
from mlirguard.model.modules import only_entry
from mlirguard.ops import Role
from mlirguard.results import GapKind

_DIALECTS = {
    "affine",
    "arith",
    "bufferization",
    "builtin",
    "cf",
    "complex",
    "func",
    "index",
    "linalg",
    "llvm",
    "math",
    "memref",
    "scf",
    "ub",
    "vector",
}
_PRINTERS = ("print", "put", "rtclock")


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
    summary = Summary(module)
    prints = summary.has(*ops.names(Role.PRINT)) or any(
        name.startswith(_PRINTERS) for name in symbols(module)
    )
    with (
        ops.own_allocators(options.alloc_ops, options.free_ops),
        own_step(),
        context(),
        ir.Location.unknown(),
    ):
        _refuse_foreign_ops(module)
        expand(module, summary, sites)
        calls = Calls(module, sites)
        guarding = Guarding(calls, entry, eager, prints)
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
        lower_reductions(module, summary)
        hot = guarding.hot | pin_roundings(calls, summary)
        started = time.process_time()
        lower_to_llvm(module)
        seconds = time.process_time() - started
        refuse_leftovers(module)
        shield_cold_functions(module, hot if guarding.hot else set())
    return Lowered(
        module,
        bool(guarding.hot),
        guarding.has_reversible_loops,
        summary.has("llvm"),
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
        if ops.role(op) not in (Role.FUNCTION, Role.VARIABLE) and ops.dialect_of(op.name) != "llvm":
            op.erase()


def _refuse_foreign_ops(module: Module) -> None:
    for op in walk(module.operation):
        if ops.dialect_of(op.name) not in _DIALECTS and not ops.facts(op.name).is_users:
            raise refusal(op, kind=GapKind.UNKNOWN_OP)


def refuse_leftovers(module: Module) -> None:
    left = [op for op in walk(module.operation)[1:] if ops.dialect_of(op.name) not in ("llvm", "omp")]
    if left:
        culprit = next((op for op in left if ops.role(op) is not Role.REPACK), left[0])
        raise refusal(culprit, kind=GapKind.OWN_STEP)


def shield_cold_functions(module: Module, hot: set[str]) -> None:
    """Even at level 0, LLVM's back end optimises any function that lacks these marks."""
    for op in children(module.body):
        if ops.role(op) is Role.FUNCTION and has_body(op) and symbol_name(op) not in hot:
            for contrary in ("always_inline", "minsize", "optsize"):
                if contrary in op.attributes:
                    del op.attributes[contrary]
            op.attributes["optimize_none"] = op.attributes["no_inline"] = ir.UnitAttr.get()
