"""Steps of transform schedules, with parameters that fit an op of the program.

Left out are those that leave it to the schedule to be legal, such as fusing sibling loops.
"""

from __future__ import annotations

import functools
import random
from collections.abc import Callable
from typing import NamedTuple

from mlirguard import ops
from mlirguard.ir.bindings import Module, Op, indexing_maps, walk
from mlirguard.ir.types import element_type
from mlirguard.ops import Role

_HANDLE = "!transform.any_op"
_LINALG = " ".join(name for name in ops.names(Role.STRUCTURED) if ops.dialect_of(name) == "linalg")


class Loops(NamedTuple):
    """Of a structured op."""

    rank: int
    parallel: list[int]
    reducing: list[int]


class Step(NamedTuple):
    # The names of the ops that it applies to.
    targets: str
    # The text after `transform.`, in which `%op` is the target, and the number of results; None for
    # a text that ends in its own type.
    write: Callable[[random.Random, Op], tuple[str, int | None] | None]


STEPS: dict[str, Step] = {}


def schedule(name: str, chance: random.Random, module: Module) -> str | None:
    """A schedule of that one step, or None if the module has nothing to apply it to."""
    step, everything = STEPS[name], walk(module.operation)
    names = step.targets.split()
    if not (targets := [op for op in everything if op.name in names]):
        return None
    target = chance.choice(targets)
    if (written := step.write(chance, target)) is None:
        return None
    text, results = written
    if results is not None:
        handles = ", ".join([_HANDLE] * results)
        text += f" : ({_HANDLE}) -> {handles if results == 1 else f'({handles})'}"
    lines = [f"{f'%new:{results} = ' if results else ''}transform.{text}"]
    is_one = sum(op.name == target.name for op in everything) == 1
    if not is_one:
        lines = [f"transform.foreach %all : {_HANDLE} {{", f"^bb0(%op: {_HANDLE}):", f"  {lines[0]}", "}"]
    match = f'transform.structured.match ops{{["{target.name}"]}} in %root : ({_HANDLE}) -> {_HANDLE}'
    body = "".join(f"    {line}\n" for line in (f"%{'op' if is_one else 'all'} = {match}", *lines))
    return (
        "module attributes {transform.with_named_sequence} {\n"
        f"  transform.named_sequence @__transform_main(%root: {_HANDLE} {{transform.readonly}}) {{\n"
        f"{body}    transform.yield\n  }}\n}}\n"
    )


def _fixed(name: str, targets: str, results: int | None, *options: str) -> None:
    """A step whose options do not depend on its target."""

    def write(chance: random.Random, _: Op) -> tuple[str, int | None]:
        type_ = f" : {_HANDLE}" if results is None else ""
        return f"{name} %op {chance.choice(options or ('',))}".strip() + type_, results

    STEPS[name] = Step(targets, write)


def _structured(write: Callable[[random.Random, Loops, Op], tuple[str, int | None] | None]) -> None:
    def with_loops(chance: random.Random, op: Op) -> tuple[str, int | None] | None:
        maps = indexing_maps(op)
        if not maps or not maps[0].n_dims:
            return None
        kept, axes = [str(result) for result in maps[-1].results], range(maps[0].n_dims)
        parallel = [axis for axis in axes if f"d{axis}" in kept]
        return write(chance, Loops(len(axes), parallel, [axis for axis in axes if axis not in parallel]), op)

    STEPS[f"structured.{write.__name__.strip('_')}"] = Step(_LINALG, with_loops)


def _sizes(chance: random.Random, loops: Loops, axes: list[int]) -> list[int]:
    """For some of `axes`, and at least one; 0 for the other loops."""
    chosen = chance.sample(axes, chance.randint(1, len(axes)))
    return [chance.choice((1, 2, 2, 3, 4)) if axis in chosen else 0 for axis in range(loops.rank)]


@_structured
def _tile_using_for(chance: random.Random, loops: Loops, _: Op) -> tuple[str, int]:
    sizes = _sizes(chance, loops, list(range(loops.rank)))
    return f"structured.tile_using_for %op tile_sizes {sizes}", 1 + sum(map(bool, sizes))


@_structured
def _tile_using_forall(chance: random.Random, loops: Loops, _: Op) -> tuple[str, int] | None:
    if not loops.parallel:
        return None
    way = chance.choice(("tile_sizes", "num_threads"))
    return f"structured.tile_using_forall %op {way} {_sizes(chance, loops, loops.parallel)}", 2


@_structured
def _fuse(chance: random.Random, loops: Loops, _: Op) -> tuple[str, int]:
    sizes = _sizes(chance, loops, list(range(loops.rank)))
    return f"structured.fuse %op tile_sizes {sizes}", 1 + sum(map(bool, sizes))


@_structured
def _tile_reduction_using_for(chance: random.Random, loops: Loops, op: Op) -> tuple[str, int] | None:
    if not loops.reducing:
        return None
    sizes = _sizes(chance, loops, loops.reducing)
    return f"structured.tile_reduction_using_for %op by tile_sizes = {sizes}", 3 + len(op.results)


@_structured
def _tile_reduction_using_forall(chance: random.Random, loops: Loops, op: Op) -> tuple[str, int] | None:
    if not loops.reducing:
        return None
    sizes = _sizes(chance, loops, [chance.choice(loops.reducing)])
    return f"structured.tile_reduction_using_forall %op by num_threads = {sizes}", 3 + len(op.results)


@_structured
def _split_reduction(chance: random.Random, loops: Loops, _: Op) -> tuple[str, int] | None:
    way = chance.choice(("", ", inner_parallel", ", use_scaling_algorithm"))
    options = f"{{split_factor = 2, insert_split_dimension = 0{way}}}"
    return (f"structured.split_reduction %op {options}", 4) if loops.reducing else None


@_structured
def _split(chance: random.Random, loops: Loops, _: Op) -> tuple[str, None]:
    where = f"after {chance.randint(1, 3)} {{dimension = {chance.randrange(loops.rank)}}}"
    return f"structured.split %op {where} : {_HANDLE}", None


@_structured
def _interchange(chance: random.Random, loops: Loops, _: Op) -> tuple[str, int]:
    order = chance.sample(range(loops.rank), loops.rank)
    return f"structured.interchange %op iterator_interchange = {order}", 1


@_structured
def _vectorize(chance: random.Random, loops: Loops, op: Op) -> tuple[str, None]:
    # Masked sizes must be at least the loops' own, which the step can check only where they are static.
    is_static = "?" not in "".join(str(value.type) for value in op.operands)
    sizes = f" vector_sizes {[chance.choice((4, 8)) for _ in range(loops.rank)]}"
    is_masked = is_static and loops.rank < 3 and chance.random() < 0.5
    return f"structured.vectorize %op{sizes * is_masked} {{vectorize_nd_extract}} : {_HANDLE}", None


@_structured
def _pack(chance: random.Random, loops: Loops, _: Op) -> tuple[str, int] | None:
    if not loops.parallel:
        return None
    return f"structured.pack %op packed_sizes = {_sizes(chance, loops, loops.parallel)}", 1


@_structured
def _pad(chance: random.Random, loops: Loops, op: Op) -> tuple[str, int] | None:
    if not loops.parallel:
        return None
    types = [str(element_type(value.type)) for value in op.operands]
    ones = ", ".join(f"{'1' if each.startswith('i') else '1.0'} : {each}" for each in types)
    options = f"{{padding_values = [{ones}], padding_dimensions = [{chance.choice(loops.parallel)}]}}"
    return f"structured.pad %op pad_to_multiple_of [{chance.choice((2, 3, 4))}] {options}", 3


@_structured
def _pad_tiling_interface(chance: random.Random, loops: Loops, _: Op) -> tuple[str, int]:
    sizes = _sizes(chance, loops, list(range(loops.rank)))
    return f"structured.pad_tiling_interface %op to padding_sizes {sizes} pad_to_multiple_of", 2


def _tile_other(chance: random.Random, op: Op) -> tuple[str, int]:
    return f"structured.tile_using_for %op tile_sizes [{chance.randint(1, 3)}]", 2


def _patterns(name: str, options: list[str], chance: random.Random, _: Op) -> tuple[str, None]:
    patterns = f"transform.apply_patterns.{name}{chance.choice(options)}"
    return f"apply_patterns to %op {{ {patterns} }} : {_HANDLE}", None


STEPS["structured.tile_using_for of others"] = Step(
    "tensor.pad linalg.pack linalg.unpack linalg.softmax", _tile_other
)
_fixed("structured.flatten_elementwise", _LINALG, 1)
_fixed("structured.decompose", _LINALG, 1)
_fixed("structured.scalarize", _LINALG, 1)
_fixed("structured.promote", _LINALG, 1, "", "{use_alloca}")
_fixed("structured.transpose_matmul", "linalg.matmul linalg.batch_matmul", 1, "<lhs>", "<rhs>")
_fixed("structured.transpose_conv2d", "linalg.conv_2d_nhwc_fhwc", 1)
_fixed("structured.convert_conv2d_to_img2col", " ".join(n for n in _LINALG.split() if "conv_2d" in n), 2)
_fixed("structured.decompose_interface", "linalg.softmax", 1)
_fixed("structured.linalg_copy_to_memref", "linalg.copy", 1)
_fixed("structured.insert_slice_to_copy", "tensor.insert_slice", 1)
_fixed(
    "structured.rewrite_in_destination_passing_style", "tensor.pad tensor.generate tensor.from_elements", 1
)
_fixed(
    "structured.vectorize_children_and_apply_patterns",
    "func.func",
    1,
    "",
    "{vectorize_padding, vectorize_nd_extract}",
)
_fixed("structured.hoist_redundant_vector_transfers", "func.func", 1, "{verify_non_zero_trip}")
_fixed("structured.hoist_redundant_vector_broadcasts", "func.func", 1)
_fixed("structured.eliminate_empty_tensors", "func.func", None)
_fixed("memref.erase_dead_alloc_and_stores", "func.func", 0)
_fixed("loop.unroll", "scf.for", None, "{factor = 2}", "{factor = 3}")
_fixed("loop.promote_if_one_iteration", "scf.for affine.for", None)
STEPS["structured.vectorize of others"] = Step(
    "tensor.pad linalg.pack linalg.unpack tensor.insert_slice",
    lambda *_: (f"structured.vectorize %op : {_HANDLE}", None),
)

_PATTERN_SETS = {
    "linalg": """data_layout_propagation decompose_pack_unpack decompose_pad erase_unnecessary_inputs
        extract_slice_sinking fold_add_into_dest fold_pack_unpack_into_empty pad_vectorization""",
    "memref": "alloc_to_alloca extract_address_computations",
    "tensor": """bubble_up_extract_slice decompose_concat drop_redundant_insert_slice_rank_expansion
        fold_into_pack_and_unpack fold_tensor_empty fold_tensor_subset_ops_into_vector_transfers
        merge_consecutive_insert_extract_slice reassociative_reshape_folding rewrite_as_constant""",
    "vector": """cast_away_vector_leading_one_dim drop_inner_most_unit_dims_from_xfer_ops
        drop_unit_dims_with_shape_cast elementwise_to_vector flatten_vector_transfer_ops
        fold_arith_extension interleave_and_deinterleave_to_shuffle lower_bitcast lower_broadcast
        lower_contraction lower_create_mask lower_gather lower_interleave lower_masked_transfers
        lower_masks lower_outerproduct lower_scan lower_shape_cast lower_transfer lower_transpose
        materialize_masks multi_reduction_flattening multi_reduction_unrolling
        rank_reducing_subview_patterns reduction_to_contract reorder_multi_reduction_dims sink_mem_ops
        sink_ops split_transfer_full_partial transfer_permutation_patterns unroll_from_elements
        unroll_to_elements""",
}
_PATTERN_OPTIONS = {
    "lower_contraction": [
        f' lowering_strategy = "{way}"' for way in ("dot", "outerproduct", "parallelarith")
    ],
    "lower_transpose": ["", ' lowering_strategy = "shuffle_1d"'],
    "split_transfer_full_partial": [
        f' split_transfer_strategy = "{way}"' for way in ("vector-transfer", "linalg-copy")
    ],
}
for _dialect, _names in _PATTERN_SETS.items():
    for _name in _names.split():
        _write = functools.partial(_patterns, f"{_dialect}.{_name}", _PATTERN_OPTIONS.get(_name, [""]))
        STEPS[f"apply_patterns.{_dialect}.{_name}"] = Step("func.func", _write)
