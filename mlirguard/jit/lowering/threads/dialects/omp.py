"""OpenMP. A parallel region becomes a team, or a plain parallel loop if it holds nothing but one."""

from __future__ import annotations

import contextlib
import zlib
from collections.abc import Callable, Iterator

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Op, Value, children, ir, walk
from mlirguard.ir.structure import body, operand_groups, split
from mlirguard.ir.symbols import symbols
from mlirguard.jit.gaps import refusal
from mlirguard.jit.guards import calls
from mlirguard.jit.lowering.threads import regions
from mlirguard.jit.lowering.threads.dialects import omp_atomics
from mlirguard.jit.lowering.threads.regions import as_index, constant_of, move_here
from mlirguard.jit.lowering.threads.teams import Teams

# The groups of each op's operands. Those without a name cannot be simulated.
_CLAUSES = {
    "omp.parallel": "- - if threads - reduction",
    "omp.wsloop": "- - - - - reduction chunk",
    "omp.simd": "aligned if - - nontemporal - reduction",
    "omp.single": "- - - -",
    "omp.sections": "- - - reduction",
}
_INITIALIZER, _COMBINER = 1, 2


def simulate(teams: Teams) -> None:
    module = teams.calls.module
    openmp, inside = _OpenMP(teams), walk(module.operation)
    # Inner ops first, so that a team's function holds plain code.
    for op in reversed(inside):
        if op.name in _REWRITES and not openmp.is_part_of_another(op):
            with b.at(op):
                _REWRITES[op.name](openmp, op)
            op.erase()
    for op in list(children(module.body)):
        if op.name in ("omp.declare_reduction", "omp.critical.declare"):
            op.erase()


def _clauses(op: Op) -> dict[str, tuple[Value, ...]]:
    named = list(zip(_CLAUSES[op.name].split(), operand_groups(op), strict=True))
    by_reference = "true" in str(op.attributes.get("reduction_byref"))
    if by_reference or "ordered" in op.attributes or any(group for name, group in named if name == "-"):
        raise refusal(op, "has a clause that cannot be simulated")
    return dict(named)


def _only_op(op: Op) -> Op | None:
    inside = [inner for block in op.regions[0].blocks for inner in children(block)]
    inside = [inner for inner in inside if ops.role(inner) is not ops.Role.YIELD]
    return inside[0] if len(inside) == 1 else None


def _bounds(nest: Op) -> list[tuple[Value, ...]]:
    return split(nest.operands, [len(nest.operands) // 3] * 3)


class _OpenMP:
    def __init__(self, teams: Teams) -> None:
        self.teams, self.calls, self.symbols = teams, teams.calls, symbols(teams.calls.module)
        # Then an iteration may use what belongs to its thread, as the thread's other iterations do.
        self.knows_its_thread = "omp_get_thread_num" in self.symbols
        self.plain_loops = {
            op: nest
            for op in walk(teams.calls.module.operation)
            if (nest := self._plain_loop(op)) is not None
        }
        self.singles = self.dealt_loops = 0

    def _plain_loop(self, op: Op) -> Op | None:
        if op.name != "omp.parallel" or len(op.operands) or self.knows_its_thread:
            return None
        shared = _only_op(op)
        if shared is None or shared.name != "omp.wsloop" or len(shared.operands):
            return None
        nest = _only_op(shared)
        if nest is None or nest.name != "omp.loop_nest" or "loop_inclusive" in nest.attributes:
            return None
        goes_up = all((constant_of(step) or 0) > 0 for step in _bounds(nest)[2])
        return nest if goes_up and isinstance(nest.operands[0].type, ir.IndexType) else None

    def is_part_of_another(self, op: Op) -> bool:
        assert op.parent is not None
        return op.parent in self.plain_loops or (op.name, op.parent.name) == ("omp.simd", "omp.wsloop")

    @contextlib.contextmanager
    def reducing(self, op: Op) -> Iterator[list[Value]]:
        """The thread's own copy of each variable that `op` reduces into."""
        variables = _clauses(op)["reduction"]
        names = op.attributes["reduction_syms"] if variables else ()
        copies = []
        for variable, name in zip(variables, names, strict=True):
            declaration = self.symbols[name.value]
            type_ = declaration.attributes["type"].value
            own = omp_atomics.variable_like(variable, type_)
            (neutral,) = regions.copy_here(declaration, [omp_atomics.load(variable, type_)], _INITIALIZER)
            omp_atomics.store(neutral, own)
            copies.append((variable, own, declaration, type_))
        yield [own for _, own, _, _ in copies]
        for variable, own, declaration, type_ in copies:
            parts = [omp_atomics.load(variable, type_), omp_atomics.load(own, type_)]
            omp_atomics.store(regions.copy_here(declaration, parts, _COMBINER)[0], variable)

    def on_thread(self, number: b.Index, op: Op, arguments: list[Value]) -> None:
        def run() -> None:
            move_here(op.regions[0], arguments)

        b.branch(b.compare("eq", self.teams.ask("thread_number"), number), run)

    def on_some_thread(self, op: Op, arguments: list[Value]) -> None:
        """Any thread may run it, so each such op gets another one."""
        self.singles += 1
        self.on_thread(b.binary("arith.remui", self.singles, self.teams.ask("team_size")), op, arguments)

    def share_of(self, loop: Op) -> Value:
        """The thread's first chunk. Only static schedules agree on that, so each other loop shifts it."""
        number = self.teams.ask("thread_number")
        if "static" in str(loop.attributes.get("schedule_kind") or "static"):
            return number
        self.dealt_loops += 1
        shifted = b.binary("arith.addi", number, self.dealt_loops)
        return b.binary("arith.remui", shifted, self.teams.ask("team_size"))

    def end_construct(self, op: Op) -> None:
        if "nowait" not in op.attributes:
            self.teams.barrier(op)


def _parallel(openmp: _OpenMP, op: Op) -> None:
    if (nest := openmp.plain_loops.get(op)) is not None:
        regions.parallel_loop(_bounds(nest), lambda counters: move_here(nest.regions[0], counters))
        return
    clauses = _clauses(op)
    size = as_index(clauses["threads"][0]) if clauses["threads"] else openmp.teams.ask("default_team_size")
    for condition in clauses["if"]:
        size = b.select(condition, size, 1)

    def each_thread() -> None:
        with openmp.reducing(op) as own:
            move_here(op.regions[0], own)

    openmp.teams.run(op, [size], each_thread)


class _Iterations:
    """Those of the omp.loop_nest in a wrapper, numbered from 0."""

    def __init__(self, wrapper: Op) -> None:
        nest = _only_op(wrapper)
        if nest is not None and nest.name == "omp.simd":
            _bind(nest, _clauses(nest)["reduction"])
            nest = _only_op(nest)
        if nest is None or nest.name != "omp.loop_nest":
            raise refusal(wrapper)
        self._nest, self._loops = nest, []
        self.count: b.Index = 1
        for lower, upper, step in zip(*(map(as_index, group) for group in _bounds(nest)), strict=True):
            goes_up = b.compare("sgt", step, 0)
            span = b.select(
                goes_up, b.binary("arith.subi", upper, lower), b.binary("arith.subi", lower, upper)
            )
            span = b.binary("arith.addi", span, int("loop_inclusive" in nest.attributes))
            stride = b.select(goes_up, step, b.binary("arith.subi", 0, step))
            trips = b.binary("arith.ceildivsi", b.binary("arith.maxsi", span, 0), stride)
            self._loops.append((lower, step, trips))
            self.count = b.times(self.count, trips)

    def counters(self, number: Value) -> list[Value]:
        counters: list[Value] = []
        for lower, step, trips in reversed(self._loops):
            counters.insert(
                0, b.binary("arith.addi", lower, b.times(b.binary("arith.remui", number, trips), step))
            )
            number = b.binary("arith.divui", number, trips)
        return counters

    def run(self, counters: list[Value]) -> None:
        type_ = self._nest.operands[0].type
        move_here(self._nest.regions[0], [regions.as_type(counter, type_) for counter in counters])


def _bind(wrapper: Op, values: tuple[Value, ...] | list[Value]) -> None:
    for argument, value in zip(body(wrapper).arguments, values, strict=True):
        argument.replace_all_uses_with(value)


def _shared_loop(openmp: _OpenMP, op: Op) -> None:
    teams, iterations = openmp.teams, _Iterations(op)
    threads, site = teams.ask("team_size"), openmp.calls.sites.describe(op, text="iteration")
    # Where the schedule is open, neighbouring iterations go to different threads.
    chunk: b.Index = 1
    if given := _clauses(op)["chunk"]:
        chunk = b.binary("arith.maxsi", as_index(given[0]), 1)
    elif "static" in str(op.attributes.get("schedule_kind")):
        chunk = b.binary("arith.maxsi", b.binary("arith.ceildivsi", iterations.count, threads), 1)
    is_watched = not openmp.knows_its_thread

    def iteration(number: Value) -> None:
        counters = iterations.counters(number)
        if is_watched:
            openmp.calls.checked("next_iteration", site, [len(counters), *counters])
        iterations.run(counters)

    def each_chunk(start: Value) -> None:
        regions.loop(
            start,
            b.binary("arith.minsi", b.binary("arith.addi", start, chunk), iterations.count),
            1,
            iteration,
        )

    with openmp.reducing(op) as own:
        _bind(op, own)
        if is_watched:
            openmp.calls.checked("begin_loop", site, [True])
        first = b.times(openmp.share_of(op), chunk)
        regions.loop(first, iterations.count, b.times(threads, chunk), each_chunk)
        if is_watched:
            openmp.calls.plain("end_loop")
    openmp.end_construct(op)


def _simd(openmp: _OpenMP, op: Op) -> None:
    iterations = _Iterations(op)
    _bind(op, (clauses := _clauses(op))["reduction"])

    def iteration(number: Value) -> None:
        iterations.run(iterations.counters(number))

    if clauses["reduction"] or clauses["if"] or "safelen" in op.attributes:
        b.loop(iterations.count, iteration)
    else:
        # MLIR tells LLVM that no iteration of such a loop depends on another.
        regions.parallel_loop([[0], [iterations.count], [1]], lambda numbers: iteration(numbers[0]))


def _single(openmp: _OpenMP, op: Op) -> None:
    _clauses(op)
    openmp.on_some_thread(op, [])
    openmp.end_construct(op)


def _sections(openmp: _OpenMP, op: Op) -> None:
    with openmp.reducing(op) as own:
        for section in list(children(body(op)))[:-1]:
            openmp.on_some_thread(section, own)
    openmp.end_construct(op)


def _masked(openmp: _OpenMP, op: Op) -> None:
    openmp.on_thread(as_index(op.operands[0]) if len(op.operands) else 0, op, [])


def _critical(openmp: _OpenMP, op: Op) -> None:
    """A thread runs until it waits, so nothing needs locking. The order is all that there is to note."""
    key = calls.word(zlib.crc32(str(op.attributes.get("name")).encode()))
    openmp.calls.plain("synchronize", [key])
    move_here(op.regions[0])
    openmp.calls.plain("synchronize", [key])


def _atomic(openmp: _OpenMP, op: Op) -> None:
    omp_atomics.REWRITES[op.name](op)
    if "memory_order" in op.attributes and "relaxed" not in str(op.attributes["memory_order"]):
        openmp.calls.plain("synchronize", [calls.word(0)])


_REWRITES: dict[str, Callable[[_OpenMP, Op], object]] = {
    "omp.parallel": _parallel,
    "omp.wsloop": _shared_loop,
    "omp.simd": _simd,
    "omp.single": _single,
    "omp.sections": _sections,
    "omp.master": _masked,
    "omp.masked": _masked,
    "omp.critical": _critical,
    "omp.barrier": lambda openmp, op: openmp.teams.barrier(op),
    "omp.flush": lambda openmp, op: openmp.calls.plain("synchronize", [calls.word(0)]),
    **dict.fromkeys(omp_atomics.REWRITES, _atomic),
}
