"""Compiles a module of the LLVM dialect, and binds each function that it calls before any of it runs."""

from __future__ import annotations

import ctypes
import functools
import os
import re

from mlirguard import ops, runtime
from mlirguard.ir.bindings import Module, children, ir, run_passes
from mlirguard.ir.bindings.engine import Engine
from mlirguard.ir.bindings.names import address_in
from mlirguard.ir.symbols import has_body, symbol_name, symbols
from mlirguard.jit.calling.splitting import split_off
from mlirguard.jit.calling.wide_entries import take_one_argument
from mlirguard.jit.lowering.to_llvm import Lowered
from mlirguard.jit.records import JitOptions
from mlirguard.ops import Role
from mlirguard.results import GapKind
from mlirguard.support import float_mode, worker
from mlirguard.support.errors import InputError, Unsupported
from mlirguard.support.records import dataclass

# The C library has many short names. A module's own `@read` or `@index` must not bind to one by chance.
_FROM_LIBC = re.compile(
    r"abort|l{0,2}abs|aligned_alloc|[cm]alloc|exit|fflush|free|mem(cmp|cpy|move|set)|s?rand|strlen"
)
# The runtime has these as mlirguard_NAME. LLVM may add calls to any of them.
_STAND_INS = (
    *("printf", "puts", "putchar", "__powisf2", "__powidf2"),
    *("__truncsfbf2", "__truncdfbf2", "__truncsfhf2", "__truncdfhf2", "__extendhfsf2", "__extendhfdf2"),
)
_INTRINSICS = "llvm."
_OPTIMISATION_LEVEL = 2


@dataclass
class Libraries:
    shared: list[ctypes.CDLL]
    user_alloc: int | None = None
    user_free: int | None = None


@dataclass
class Executable:
    # Takes the addresses of the entry's arguments, and then of its result.
    entry: int
    calls_libraries: bool
    # What must live as long as the code does.
    held: object
    assumptions: list[str]
    # Its only argument points to the addresses of the real ones.
    is_indirect: bool


def load_libraries(options: JitOptions) -> Libraries:
    libraries = Libraries([_load(path) for path in options.shared_libs])
    if options.runtime_lib is None:
        return libraries
    assert options.alloc_fn is not None and options.free_fn is not None
    pool = _load(options.runtime_lib)
    libraries.shared.append(pool)
    addresses = {name: runtime.address_of(name, pool) for name in (options.alloc_fn, options.free_fn)}
    for name, address in addresses.items():
        if address is None:
            raise InputError(f"{options.runtime_lib} has no function {name}")
    libraries.user_alloc, libraries.user_free = addresses[options.alloc_fn], addresses[options.free_fn]
    return libraries


def _load(path: str) -> ctypes.CDLL:
    """Global, because LLVM adds calls of its own: to OpenMP's runtime, for one."""
    try:
        # One that was linked with -ffast-math starts flushing subnormals as it loads.
        with float_mode.standard():
            return ctypes.CDLL(os.path.abspath(path) if os.path.exists(path) else path, ctypes.RTLD_GLOBAL)
    except OSError as error:
        raise InputError(f"cannot load the library {path}: {error}") from None


def link(lowered: Lowered, entry: str, libraries: Libraries) -> Executable:
    externals = _externals(lowered.module, entry)
    addresses, foreign = _resolve(externals, libraries)
    defined = symbols(lowered.module).keys() - externals.keys()
    addresses |= {name: _stand_in(name) for name in _STAND_INS if name not in defined}
    is_indirect = take_one_argument(lowered.module, entry)
    level, optimised = _OPTIMISATION_LEVEL if lowered.optimise else 0, None
    if kernels := split_off(lowered.module, entry, lowered.kernels):
        level, optimised = 0, _engine(kernels, level, addresses)
        for name in symbols(kernels).keys() & lowered.kernels:
            addresses[name] = address_in(optimised, name, is_packed=False)
    engine = _engine(lowered.module, level, addresses)
    if not (address := engine.raw_lookup(entry)):
        # LLVM only prints what it missed, so a child that is listened to tries again.
        with worker.Child(lambda: _engine(lowered.module, level, addresses).raw_lookup(entry)) as child:
            child.result()
        missed = re.search(r"Symbols not found: \[ (.*?) \]", child.output)
        raise Unsupported(
            f"the compiled code needs {missed[1] if missed else 'a symbol'}, which no library has;"
            " give one with --shared-lib",
            GapKind.OWN_STEP,
        )
    names = ", ".join(f"@{name.removeprefix('_mlir_ciface_')}" for name in foreign)
    assumptions = [f"the external functions, which have no guards, use memory correctly: {names}"]
    return Executable(
        address, bool(foreign), (engine, optimised, lowered.held), assumptions if foreign else [], is_indirect
    )


def _engine(module: Module, level: int, addresses: dict[str, int]) -> Engine:
    try:
        engine = Engine(module, level)
    except RuntimeError:
        raise Unsupported("LLVM cannot translate the module", GapKind.OWN_STEP) from None
    for name, address in addresses.items():
        engine.raw_register_runtime(name, ctypes.c_void_p(address))
    return engine


def _stand_in(name: str) -> int:
    return runtime.address_of(f"mlirguard_{name.lstrip('_')}") or 0


def _resolve(externals: dict[str, str], libraries: Libraries) -> tuple[dict[str, int], list[str]]:
    """Each function's address, and the names of those that may touch memory or keep state."""
    addresses, foreign = {}, []
    for name, type_ in externals.items():
        if name in _STAND_INS:
            continue
        if name.startswith(_INTRINSICS):
            raise Unsupported(f"the intrinsic @{name} cannot be compiled", GapKind.UNKNOWN_OP, name)
        address = runtime.address_of(name) if _is_ours(name) else None
        if address is None:
            address = next(filter(None, (runtime.address_of(name, lib) for lib in libraries.shared)), None)
            foreign += [name] * (address is not None)
        if address is None and _is_standard(name, type_):
            address = runtime.address_of(name, _libm())
            foreign += [name] * ("ptr" in type_ or name in ("write", "rand", "srand"))
        if address is None:
            shown = name.removeprefix("_mlir_ciface_")
            raise Unsupported(f"the external function @{shown} is in no library; give one with --shared-lib")
        addresses[name] = address
    return addresses, foreign


def _externals(module: Module, entry: str) -> dict[str, str]:
    """The functions that are called but not defined, with their types."""
    for op in children(module.body):
        if ops.role(op) is Role.FUNCTION and symbol_name(op) != entry:
            op.attributes["sym_visibility"] = ir.StringAttr.get("private", module.context)
    run_passes(module, "symbol-dce")
    declared = (op for op in children(module.body) if ops.role(op) is Role.FUNCTION and not has_body(op))
    return {symbol_name(op): str(op.attributes["function_type"]) for op in declared}


def _is_ours(name: str) -> bool:
    """Looking in the runtime would also find what the C library exports."""
    return runtime.address_of(name) != runtime.address_of(name, _libm())


def _is_standard(name: str, type_: str) -> bool:
    if name == "write":
        return type_ in ("!llvm.func<i64 (i32, i64, i64)>", "!llvm.func<i64 (i32, ptr, i64)>")
    if _FROM_LIBC.fullmatch(name):
        return True
    return "ptr" not in type_ and runtime.address_of(name, _libm()) != runtime.address_of(name, _libc())


@functools.cache
def _libm() -> ctypes.CDLL:
    return ctypes.CDLL("libm.so.6")


@functools.cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL("libc.so.6")
