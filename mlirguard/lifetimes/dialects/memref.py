"""The memref dialect."""

from __future__ import annotations

from mlirguard.ir.types import DYNAMIC
from mlirguard.lifetimes import addresses, cells, ownership
from mlirguard.lifetimes.dialects.affine import indices_of
from mlirguard.lifetimes.dialects.table import plain_access, transfer
from mlirguard.lifetimes.domain.bdd import TRUE
from mlirguard.lifetimes.domain.scalars import limits
from mlirguard.lifetimes.domain.values import (
    UNTRACKED,
    Addresses,
    Buffer,
    Cases,
    Freedom,
    Storage,
    Symbol,
    as_constant,
    constant,
    merge_cases,
)
from mlirguard.lifetimes.machine import Machine
from mlirguard.model.program import Node
from mlirguard.ops import Role, own


def _require_an_allocator(machine: Machine, node: Node) -> None:
    if node.facts.is_users and own.ALLOCATORS and not ownership.pool_of(machine, node):
        machine.give_up(node, "lacks the attribute by which its allocators are known")


@transfer(Role.ALLOCATION)
def own_alloc(machine: Machine, node: Node) -> None:
    _require_an_allocator(machine, node)
    ownership.access(machine, node)
    machine.forget(node.results)
    for result in machine.program.references(node.results):
        ownership.allocate(machine, node, result)


@transfer("memref.alloc", "memref.alloca")
def alloc(machine: Machine, node: Node) -> None:
    storage = Storage.STACK if node.name == "memref.alloca" else None
    _record_sizes(machine, ownership.allocate(machine, node, node.results[0], storage), node.operands)


def _record_sizes(machine: Machine, buffer: Buffer, dynamic_sizes: tuple[int, ...]) -> None:
    if machine.relevance.follows_sizes(buffer.value):
        shape = machine.program.type_of(buffer.value).shape
        buffer.sizes = dict(enumerate(machine.mixed(shape, dynamic_sizes)))


@transfer(Role.FREE)
def dealloc(machine: Machine, node: Node) -> None:
    _require_an_allocator(machine, node)
    machine.forget(node.results)
    for operand in machine.program.references(node.operands):
        ownership.free(machine, node, operand)


@transfer("memref.realloc")
def realloc(machine: Machine, node: Node) -> None:
    """A stack can resize only its top, so this is a free and then an allocation."""
    ownership.free(machine, node, node.operands[0])
    _record_sizes(machine, ownership.allocate(machine, node, node.results[0]), node.operands[1:])
    if machine.relevance.follows_contents(node.operands[0]):
        cells.copy(machine, node, node.operands[0], node.results[0])


@transfer("memref.get_global")
def get_global(machine: Machine, node: Node) -> None:
    machine.values[node.results[0]] = {machine.setting.globals[node.attribute("name").value]: TRUE}


@transfer(Role.LOAD)
def load(machine: Machine, node: Node) -> None:
    if node not in machine.setting.flow.loads:
        plain_access(machine, node)
        return
    ownership.use(machine, node, node.operands[0])
    if machine.relevance.follows_load(node):
        cells.load(machine, node, node.operands[0], indices_of(machine, node))
    else:
        machine.forget(node.results)


@transfer(Role.STORE)
def store(machine: Machine, node: Node) -> None:
    if node not in machine.setting.flow.stores:
        plain_access(machine, node)
        return
    value, memref = node.operands[:2]
    ownership.use(machine, node, memref)
    if machine.relevance.follows_contents(memref):
        cells.store(machine, node, value, memref, indices_of(machine, node))


@transfer("memref.copy")
def copy(machine: Machine, node: Node) -> None:
    for operand in node.operands:
        ownership.use(machine, node, operand)
    if machine.relevance.follows_contents(node.operands[1]):
        cells.copy(machine, node, *node.operands)


@transfer("memref.dim")
def dim(machine: Machine, node: Node) -> None:
    memref, result = node.operands[0], node.results[0]
    if not machine.matters(result):
        return
    axis = as_constant(machine.cases(node.operands[1]))
    if axis is not None and (size := _static_size(machine, memref, axis)):
        machine.values[result] = size
    elif axis is None or machine.setting.flow.is_displaced(memref):
        machine.values[result] = _unknown_size(machine, result)
    else:
        options = [
            (when, _size(machine, buffer, axis, result)) for buffer, when in machine.cases(memref).items()
        ]
        machine.values[result] = merge_cases(machine.logic, options)


def _static_size(machine: Machine, value: int, axis: int) -> Cases | None:
    type_ = machine.program.type_of(value)
    has_axis = not machine.program.is_pointer(value) and type_.has_rank and 0 <= axis < type_.rank
    return constant(type_.shape[axis]) if has_axis and type_.shape[axis] != DYNAMIC else None


def _unknown_size(machine: Machine, result: int) -> Cases:
    return {(Symbol(machine.scalars.tick(), 0, limits(64)[1], value=result), 0): TRUE}


def _size(machine: Machine, buffer: Buffer, axis: int, result: int) -> Cases:
    if buffer is UNTRACKED:
        return _unknown_size(machine, result)
    if axis not in buffer.sizes:
        if size := _static_size(machine, buffer.value, axis):
            return size
        freedom = Freedom.INPUT if buffer.storage is Storage.ARGUMENT else Freedom.DATA
        buffer.sizes[axis] = {(Symbol(buffer.born, 0, limits(64)[1], freedom, buffer.value, axis), 0): TRUE}
    return buffer.sizes[axis]


@transfer("memref.extract_aligned_pointer_as_index", "llvm.ptrtoint")
def address(machine: Machine, node: Node) -> None:
    """Every memref that views a buffer has the same aligned pointer. A raw pointer may lie anywhere in it."""
    result, scalars = node.results[0], machine.scalars

    def symbol(buffer: Buffer) -> Symbol:
        if buffer is not UNTRACKED and node.name != "llvm.ptrtoint":
            return scalars.address(buffer)
        return Symbol(
            scalars.tick(), *limits(machine.program.widths[result]), value=result, points_into=buffer
        )

    addresses.expose(machine, node)
    if machine.matters(result):
        buffers = machine.cases(node.operands[0])
        cases = {(symbol(buffer), 0): when for buffer, when in buffers.items()}
        aligned = node.name != "llvm.ptrtoint" and UNTRACKED not in buffers
        machine.set_cases(result, Addresses(cases, buffers) if aligned else cases)


@transfer("memref.distinct_objects")
def distinct_objects(machine: Machine, node: Node) -> None:
    machine.bind(node.results, machine.read(node.operands, node.results))
