"""Takes a bufferized module to the LLVM dialect, with its guards."""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Module, Op, children, context, ir, walk
from mlirguard.ir.symbols import functions, has_body, symbol_name, symbols
from mlirguard.jit.gaps import own_step, refusal
from mlirguard.jit.guards import Guarding, guard_function
from mlirguard.jit.guards.calls import Calls
from mlirguard.jit.guards.sites import Sites
from mlirguard.jit.lowering.barriers import add_barriers
from mlirguard.jit.lowering.counting import BlockCounter
from mlirguard.jit.lowering.dialects import dma
from mlirguard.jit.lowering.expansion import expand
from mlirguard.jit.lowering.host import round_to_bf16_in_software
from mlirguard.jit.lowering.passes import lower_computations, lower_to_llvm
from mlirguard.jit.lowering.plain_types import make_types_plain, plain_type, scalable_assumptions
from mlirguard.jit.lowering.roundings import pin_roundings, small_format
from mlirguard.jit.lowering.threads.bodies import expose_bodies
from mlirguard.jit.lowering.threads.simulation import Simulation
from mlirguard.jit.races.watching import Watching
from mlirguard.jit.records import JitOptions
from mlirguard.jit.summary import Summary
from mlirguard.model.calls import CallGraph
from mlirguard.model.modules import only_entry
from mlirguard.ops import Role
from mlirguard.results import GapKind
from mlirguard.support.records import dataclass

_DIALECTS = """affine arith async bufferization builtin cf complex func index linalg llvm math memref scf ub
    vector"""
_PRINTERS = ("print", "put", "rtclock")


@dataclass
class Lowered:
    module: Module
    # Whether any function is meant for LLVM's optimiser. The others are marked to be left alone.
    optimise: bool
    has_reversible_loops: bool = False
    # The code may write to memory where no guard sees it.
    opaque: bool = False
    # Arrays and functions whose addresses are in the code.
    held: tuple[object, ...] = ()
    pass_seconds: float = 0.0
    has_mutable_globals: bool = True
    assumptions: Sequence[str] = ()
    # How its parallel code is checked.
    notes: Sequence[str] = ()
    # If these are all that is to be optimised, they may be compiled apart from the rest.
    kernels: Collection[str] = ()


def lower(
    module: Module, entry: str, sites: Sites, eager: bool, options: JitOptions, counter: BlockCounter
) -> Lowered:
    module = only_entry(module, entry)
    summary = Summary(module)
    has_pointers = summary.has("llvm")
    prints = summary.has(*ops.names(Role.PRINT)) or any(
        name.startswith(_PRINTERS) for name in symbols(module)
    )
    with own_step(), context(), ir.Location.unknown():
        counter.mark(module)
        calls = Calls(module, sites)
        simulation = Simulation(calls, summary, entry)
        summary = _make_plain(module, summary, simulation, sites)
        watching = _watching(module, summary, entry, simulation, options)
        expand(module, summary, sites)
        guarding = Guarding(calls, entry, eager, prints, watching)
        guarding.packs_flags = options.packs_flags
        for name, function in functions(module).items():
            if has_body(function):
                _keep_inside(function, name == entry)
        for function in CallGraph(guarding.symbols).functions.values():
            guard_function(guarding, function)
        is_mutable = any("constant" not in guarding.symbols[name].attributes for name in guarding.globals)
        contents = _take_out_globals(guarding)
        counter.lower_marks(module)
        add_barriers(module)
        lower_computations(module, summary)
        has_small_floats = summary.has_type(small_format)
        hot = guarding.hot | pin_roundings(calls, has_small_floats)
        started = time.process_time()
        lower_to_llvm(module)
        simulation.teams.bind()
        seconds = time.process_time() - started
        refuse_leftovers(module, GapKind.OWN_STEP)
        if has_small_floats:
            round_to_bf16_in_software(module)
        shield_cold_functions(module, hot if guarding.hot else set())
    return Lowered(
        module,
        optimise=bool(guarding.hot),
        has_reversible_loops=guarding.has_reversible_loops or bool(simulation.teams.functions),
        opaque=has_pointers or bool(guarding.callbacks),
        held=(*contents, *guarding.callbacks),
        pass_seconds=seconds,
        has_mutable_globals=is_mutable,
        assumptions=[*scalable_assumptions(summary), *sorted(guarding.assumptions), *simulation.assumptions],
        notes=[*simulation.notes, *watching.notes()],
        kernels=guarding.hot if guarding.hot <= set(guarding.kernels.values()) else (),
    )


def _make_plain(module: Module, summary: Summary, simulation: Simulation, sites: Sites) -> Summary:
    """Leave only the loops, accesses and types that the search for races knows. Gives the new summary."""
    _strip(module)
    refuse_foreign_ops(module, _DIALECTS.split())
    simulation.lower_tasks()
    has_exposed = summary.has("linalg") and expose_bodies(module, sites)
    if has_dma := summary.has(*dma.STARTS):
        dma.copy_awaited(module)
    summary = Summary(module) if simulation.notes or has_exposed or has_dma else summary
    if summary.has_type(lambda type_: plain_type(type_) != type_):
        make_types_plain(module)
    return summary


def _take_out_globals(guarding: Guarding) -> list[object]:
    """Erase those that the guards now read from arrays, and give the arrays."""
    held = {name: found.contents for name, found in guarding.globals.items() if found.contents is not None}
    for name in held:
        guarding.symbols[name].erase()
    return list(held.values())


def _watching(
    module: Module, summary: Summary, entry: str, simulation: Simulation, options: JitOptions
) -> Watching:
    teams = simulation.teams.functions
    if not teams and not summary.has(*ops.names(where=lambda facts: facts.is_parallel)):
        return Watching(simulation.has_tasks, known_races=options.known_races)
    from mlirguard.jit.races.planning import plan_watching

    watching = plan_watching(module, entry, teams, simulation.has_tasks, options.may_alias)
    watching.known_races = options.known_races
    return watching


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


def refuse_foreign_ops(module: Module, dialects: Sequence[str] | None = None) -> None:
    """An op with no entry in the table, such as inline assembly, may do anything, or suit another machine."""
    for op in walk(module.operation):
        facts = ops.facts(op.name)
        is_compiled = (
            dialects is None or ops.dialect_of(op.name) in dialects or facts.is_users or facts.is_opaque
        )
        if facts.role is Role.UNKNOWN or not is_compiled:
            raise refusal(op, kind=GapKind.UNKNOWN_OP)


def leftovers(module: Module) -> list[Op]:
    return [op for op in walk(module.operation)[1:] if ops.dialect_of(op.name) not in ("llvm", "omp")]


def refuse_leftovers(module: Module, kind: GapKind) -> None:
    if left := leftovers(module):
        culprit = next((op for op in left if ops.role(op) is not Role.REPACK), left[0])
        raise refusal(culprit, kind=kind)


def shield_cold_functions(module: Module, hot: set[str]) -> None:
    """Even at level 0, LLVM's back end optimises any function that lacks these marks."""
    for op in children(module.body):
        if ops.role(op) is Role.FUNCTION and has_body(op) and symbol_name(op) not in hot:
            for contrary in ("always_inline", "minsize", "optsize"):
                if contrary in op.attributes:
                    del op.attributes[contrary]
            op.attributes["optimize_none"] = op.attributes["no_inline"] = ir.UnitAttr.get()
