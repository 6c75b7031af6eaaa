"""`mlirguard-to-pool`: has the pooled sites call a pool's `void *alloc(size_t)` and `void free(void *)`."""

from __future__ import annotations

from mlirguard.flow.buffer_flow import DirectCalls, ProgramFlow
from mlirguard.flow.buffer_ops import is_copying_site, is_realloc
from mlirguard.flow.footprint import byte_size
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Module, Op, Type, Value, children, ir, run_passes, walk
from mlirguard.ir.layouts import contiguous
from mlirguard.ir.locations import describe
from mlirguard.ir.structure import operand_groups
from mlirguard.ir.symbols import functions, signature, symbols
from mlirguard.lifetimes import heap_allocations
from mlirguard.plugins import PassRun, python_pass
from mlirguard.support.errors import InputError
from mlirguard.support.records import dataclass

from .dialects import bufferization
from .dialects.memref import as_alloc
from .lifo.survey import sources_of_frees
from .options import read_options

_PASS = "mlirguard-to-pool"
# 16 bytes is what malloc guarantees.
_DEFAULTS = {"alloc-fn": "pool_alloc", "free-fn": "pool_free", "alignment": "16"}
_WORD, _POINTER = "i64", "!llvm.ptr"
# What a memref of rank 0 lowers to: the pointer to free, the aligned pointer and the offset.
_DESCRIPTOR = "!llvm.struct<(ptr, ptr, i64)>"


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
        if any(op.name == bufferization.CONDITIONAL_FREE for op in walk(module.operation)):
            run_passes(module, "bufferization-lower-deallocations")
        sites, frees = _pooled(module)
        if sites:
            _declare(module, pool.alloc_fn, [b.type_(_WORD)], [b.type_(_POINTER)])
            _declare(module, pool.free_fn, [b.type_(_POINTER)], [])
        for free in frees:
            with b.at(free):
                _call_free(free.operands[0], pool)
            free.erase()
        for site in sites:
            alloc = as_alloc(site) if is_copying_site(site) else site
            assert alloc is not None
            with b.at(alloc):
                alloc.result.replace_all_uses_with(_call_alloc(alloc, pool))
            alloc.erase()


def _pooled(module: Module) -> tuple[list[Op], list[Op]]:
    """The pooled sites, and the frees of their buffers."""
    graph = DirectCalls(functions(module))
    entries = graph.entries()
    program = ProgramFlow(graph.flows(entries))
    on_heap = set(heap_allocations(module, entries))
    sites = [site for flow in program.flows.values() for site in flow.sites if site not in on_heap]
    for site in sites:
        type_ = site.result.type
        if is_realloc(site):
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
        with b.at(next(children(module.body))):
            b.declare(name, inputs, results)
        return
    stated = signature(found) if name in functions(module) else None
    if stated is None or (list(stated.arguments), list(stated.results)) != (inputs, results):
        raise InputError(f"{_PASS}: the module already has another @{name}")


def _call_alloc(site: Op, pool: _Pool) -> Value:
    type_, sizes = site.result.type, operand_groups(site)[0]
    element, dense = ir.MemRefType.get([], type_.element_type), contiguous(type_)
    assert dense is not None
    size = b.constant(byte_size(type_, 1) or 0)
    for factor in sizes:
        size = b.binary("arith.muli", size, factor)
    stated = site.attributes["alignment"].value if "alignment" in site.attributes else 1
    natural = byte_size(element) if isinstance(type_.element_type, ir.VectorType) else 1
    alignment = max(stated, 1 << ((natural or 1) - 1).bit_length())
    if alignment > pool.alignment:
        size = b.binary("arith.addi", size, alignment - pool.alignment)
    request = b.value("arith.index_cast", [size], b.type_(_WORD))
    start = b.call(pool.alloc_fn, [request], [b.type_(_POINTER)]).result
    aligned = _aligned(start, alignment) if alignment > pool.alignment else start
    descriptor = b.value("llvm.mlir.undef", (), b.type_(_DESCRIPTOR))
    for number, part in enumerate([start, aligned, b.constant(0, _WORD)]):
        position = ir.DenseI64ArrayAttr.get([number])
        descriptor = b.value("llvm.insertvalue", [descriptor, part], descriptor.type, position=position)
    return b.cast(b.dense_view(b.reinterpret(descriptor, element), dense, sizes), type_)


def _aligned(pointer: Value, alignment: int) -> Value:
    address = b.value("llvm.ptrtoint", [pointer], b.type_(_WORD))
    raised = b.binary("arith.addi", address, b.constant(alignment - 1, _WORD))
    rounded = b.binary("arith.andi", raised, b.constant(-alignment, _WORD))
    return b.value("llvm.inttoptr", [rounded], pointer.type)


def _call_free(buffer: Value, pool: _Pool) -> None:
    base = b.dense_view(buffer, ir.MemRefType.get([], buffer.type.element_type), [])
    descriptor, first = b.reinterpret(base, b.type_(_DESCRIPTOR)), ir.DenseI64ArrayAttr.get([0])
    b.call(pool.free_fn, [b.value("llvm.extractvalue", [descriptor], b.type_(_POINTER), position=first)])
