"""`mlirguard-to-pool`: has the pooled sites call a pool's `void *alloc(size_t)` and `void free(void *)`."""

from __future__ import annotations

from dataclasses import dataclass

from mlirguard.flow.buffer_flow import CallGraph, ProgramFlow
from mlirguard.flow.footprint import byte_size
from mlirguard.ir.bindings import Module, Op, Type, Value, children, ir, run_passes, walk
from mlirguard.ir.locations import describe
from mlirguard.ir.symbols import functions, signature, symbols
from mlirguard.lifetimes import heap_allocations
from mlirguard.plugins import PassRun, python_pass
from mlirguard.support.errors import InputError

from .building import Builder, contiguous, declare
from .lifo.frees import as_alloc
from .lifo.survey import sources_of_frees
from .options import read_options

_PASS = "mlirguard-to-pool"
# 16 bytes is what malloc guarantees.
_DEFAULTS = {"alloc-fn": "pool_alloc", "free-fn": "pool_free", "alignment": "16"}


@dataclass(frozen=True)
class _Pool:
    alloc_fn: str
    free_fn: str
    alignment: int


@python_pass(_PASS)
def to_pool(module: Module, run: PassRun) -> None:
    options = read_options(_PASS, run, _DEFAULTS)
    alignment = int(options["alignment"]) if options["alignment"].isdecimal() else 0
    if alignment.bit_count() != 1:
        raise InputError(f"{_PASS}: alignment must be a power of two, not '{options['alignment']}'")
    pool = _Pool(options["alloc-fn"], options["free-fn"], alignment)
    with module.context, ir.Location.unknown():
        if any(op.name == "bufferization.dealloc" for op in walk(module.operation)):
            run_passes(module, "bufferization-lower-deallocations")
        sites, frees = _pooled(module)
        if sites:
            _declare(module, pool.alloc_fn, [_word()], [_pointer()])
            _declare(module, pool.free_fn, [_pointer()], [])
        for free in frees:
            _call_free(free, pool)
        for site in sites:
            _call_alloc(site if site.name == "memref.alloc" else as_alloc(site), pool)


def _pooled(module: Module) -> tuple[list[Op], list[Op]]:
    """The pooled sites, and the frees of their buffers."""
    graph = CallGraph(functions(module))
    entries = [entry for program in graph.programs() for entry in program]
    program = ProgramFlow(graph.flows(entries))
    on_heap = set(heap_allocations(module, entries))
    sites = [site for flow in program.flows.values() for site in flow.sites if site not in on_heap]
    for site in sites:
        type_ = site.result.type
        if site.name == "memref.realloc":
            raise InputError(f"{_PASS}: a pool cannot resize: {describe(site)}; run mlirguard-lifo first")
        plain = contiguous(type_)
        if plain is None or type_.memory_space is not None or byte_size(type_, 1) is None:
            raise InputError(f"{_PASS}: cannot take a {type_} from a pool: {describe(site)}")
    frees = []
    for free, from_pool in sources_of_frees(program, set(sites)):
        if len(from_pool) > 1:
            raise InputError(
                f"{_PASS}: {describe(free)} frees both pooled and other buffers; run mlirguard-lifo first"
            )
        if True in from_pool:
            frees.append(free)
    return sites, frees


def _declare(module: Module, name: str, inputs: list[Type], results: list[Type]) -> None:
    if (found := symbols(module).get(name)) is None:
        declare(next(children(module.body)), name, inputs, results)
        return
    stated = signature(found) if found.name == "func.func" else None
    if stated is None or (list(stated.arguments), list(stated.results)) != (inputs, results):
        raise InputError(f"{_PASS}: the module already has another @{name}")


def _call_alloc(site: Op, pool: _Pool) -> None:
    builder, type_ = Builder(site), site.result.type
    element = ir.MemRefType.get([], type_.element_type)
    sizes = list(site.operands)[: site.attributes["operandSegmentSizes"][0]]
    size = builder.constant(byte_size(type_, 1) or 0)
    for factor in sizes:
        size = builder.arith("muli", size, factor)
    stated = site.attributes["alignment"].value if "alignment" in site.attributes else 1
    natural = byte_size(element) if isinstance(type_.element_type, ir.VectorType) else 1
    alignment = max(stated, 1 << ((natural or 1) - 1).bit_length())
    if alignment > pool.alignment:
        size = builder.arith("addi", size, builder.constant(alignment - pool.alignment))
    request = builder.op("arith.index_cast", [size], [_word()]).result
    start = builder.op("func.call", [request], [_pointer()], _callee(pool.alloc_fn)).result
    aligned = _aligned(builder, start, alignment) if alignment > pool.alignment else start
    descriptor = builder.op("llvm.mlir.undef", results=[_descriptor()]).result
    for position, part in enumerate([start, aligned, builder.constant(0, _word())]):
        descriptor = builder.op("llvm.insertvalue", [descriptor, part], [_descriptor()], _at(position)).result
    base = builder.op("builtin.unrealized_conversion_cast", [descriptor], [element]).result
    buffer = builder.dense_view(base, contiguous(type_), sizes)
    site.result.replace_all_uses_with(builder.cast(buffer, type_))
    site.erase()


def _aligned(builder: Builder, pointer: Value, alignment: int) -> Value:
    address = builder.op("llvm.ptrtoint", [pointer], [_word()]).result
    raised = builder.arith("addi", address, builder.constant(alignment - 1, _word()))
    rounded = builder.arith("andi", raised, builder.constant(-alignment, _word()))
    return builder.op("llvm.inttoptr", [rounded], [_pointer()]).result


def _call_free(free: Op, pool: _Pool) -> None:
    builder, buffer = Builder(free), free.operands[0]
    base = builder.dense_view(buffer, ir.MemRefType.get([], buffer.type.element_type), [])
    descriptor = builder.op("builtin.unrealized_conversion_cast", [base], [_descriptor()]).result
    start = builder.op("llvm.extractvalue", [descriptor], [_pointer()], _at(0)).result
    builder.op("func.call", [start], attributes=_callee(pool.free_fn))
    free.erase()


def _callee(name: str) -> dict[str, object]:
    return {"callee": ir.FlatSymbolRefAttr.get(name)}


def _at(position: int) -> dict[str, object]:
    return {"position": ir.DenseI64ArrayAttr.get([position])}


def _word() -> Type:
    return ir.IntegerType.get_signless(64)


def _pointer() -> Type:
    return ir.Type.parse("!llvm.ptr")


def _descriptor() -> Type:
    """What a memref of rank 0 lowers to: the pointer to free, the aligned pointer and the offset."""
    return ir.Type.parse("!llvm.struct<(ptr, ptr, i64)>")
