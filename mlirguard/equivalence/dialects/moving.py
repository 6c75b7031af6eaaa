"""Ops that the reference can run as they are: they move elements, or compute by way of other ops."""

from __future__ import annotations

from mlirguard import ops
from mlirguard.equivalence.table import ALL, known, moves, replaces
from mlirguard.equivalence.word_algebra import word_algebra_of
from mlirguard.equivalence.words import held
from mlirguard.reference.program import Instruction
from mlirguard.reference.steps import Function
from mlirguard.reference.values.partial import Datum


def _moves(dialect: str, names: str, data: range | tuple[int, ...] = ()) -> None:
    moves(*(f"{dialect}.{name}" for name in names.split()), data=data)


_FIRST, _FIRST_TWO = (0,), (0, 1)

moves(*(name for name in ops.names(ops.Role.STRUCTURED) if ops.dialect_of(name) == "linalg"), data=ALL)
_moves("linalg", "index yield softmax")
_moves("linalg", "pack unpack", _FIRST_TWO)
_moves("tm_tensor", "scan yield", ALL)
_moves("ub", "poison")

_moves("tensor", "empty generate yield")
_moves("tensor", "cast collapse_shape dim expand_shape extract_slice gather pad rank reshape splat", _FIRST)
_moves("tensor", "insert_slice parallel_insert_slice scatter", _FIRST_TWO)
_moves("tensor", "concat from_elements", ALL)

_moves("memref", "alloc alloca alloca_scope alloca_scope.return copy dealloc dim prefetch rank realloc")
_moves("memref", "assume_alignment cast collapse_shape expand_shape memory_space_cast reinterpret_cast")
_moves("memref", "extract_aligned_pointer_as_index extract_strided_metadata subview transpose atomic_yield")
_moves("memref", "atomic_rmw generic_atomic_rmw", _FIRST)

_moves("bufferization", "alloc_tensor clone dealloc to_tensor")
_moves("bufferization", "dealloc_tensor materialize_in_destination to_buffer", ALL)

_moves("affine", "load prefetch vector_load")
_moves("affine", "store vector_store", _FIRST)

_moves("vector", "constant_mask create_mask load step type_cast yield")
_moves("vector", "broadcast extract extract_strided_slice shape_cast store transpose", _FIRST)
_moves("vector", "insert insert_strided_slice transfer_write", _FIRST_TWO)
_moves("vector", "deinterleave from_elements interleave shuffle to_elements", ALL)
_moves("vector", "contract multi_reduction outerproduct reduction scan", ALL)
_moves("vector", "mask", (1,))


@replaces("affine.apply", "affine.min", "affine.max", "affine.linearize_index", "affine.delinearize_index")
def index_arithmetic(op: Instruction, run: Function, *operands: Datum) -> Datum:
    results = op.cached(_on_numbers)(*operands)
    return held(results) if len(op.results) == 1 else [held(result) for result in results]


def _on_numbers(op: Instruction) -> Function:
    return (
        word_algebra_of(op).on_numbers(op, op.name, list(op.operand_types), list(op.result_types)).prepared()
    )


@replaces("vector.transfer_read", data=ALL)
def transfer_read(op: Instruction, run: Function, *operands: Datum) -> Datum:
    (source,), at, padding, masks = op.segments(list(zip(operands, op.operand_types, strict=True)))
    return run(source[0], *(known(op, *x) for x in at), padding[0][0], *(known(op, *x) for x in masks))


@replaces("vector.maskedload", "vector.expandload", "vector.maskedstore", "vector.compressstore", data=ALL)
@replaces("vector.gather", "vector.scatter", data=ALL)
def masked(op: Instruction, run: Function, base: Datum, *operands: Datum) -> Datum:
    """The indices and the mask stand between the base and the data."""
    controls = zip(operands[:-1], op.operand_types[1:-1], strict=True)
    return run(base, *(known(op, *pair) for pair in controls), operands[-1])


@replaces("memref.get_global")
def get_global(op: Instruction, run: Function) -> Datum:
    name, machine = op.attribute("name"), op.machine
    if "constant" not in machine.program.symbols[name].attributes:
        raise op.unsupported(f"the global @{name} can change between calls")
    if machine.initial_values[name] is not None:
        machine.initial_values[name] = held(machine.initial_values[name])
    return run()
