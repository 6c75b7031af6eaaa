"""Tensors. The like ops on buffers share these rules."""

from __future__ import annotations

from mlirguard import ops
from mlirguard.inputs.dialects.meanings import Indices, describe, index_operands, operands
from mlirguard.inputs.sizes.demands import Demands, Shape, rule
from mlirguard.ir.affine import decode_map
from mlirguard.ir.bindings import Op
from mlirguard.ir.structure import numbers, operand_groups
from mlirguard.model.scope import is_shaped


def plain_indices(op: Op) -> Indices:
    container, *indices = list(op.operands)[ops.facts(op.name).indexed :]
    return [(index, container, axis) for axis, index in enumerate(indices)]


def _coordinates(op: Op) -> Indices:
    *_, container, indices = op.operands
    return [(indices, container, axis) for axis in numbers(op, f"{op.name.removeprefix('tensor.')}_dims")]


describe("tensor", moves=True, counts=index_operands)
describe("tensor", "reshape gather", counts=operands(1))
describe("tensor", "reshape gather scatter", picks_by_contents=True)
describe("tensor", "extract insert", indices=plain_indices)
describe("tensor", "gather scatter", indices=_coordinates)
describe("tensor", "cast pad extract_slice insert_slice concat", keeps_axes=True)


@rule("tensor.dim")
def dim(demands: Demands, op: Op) -> None:
    shape, axis = demands.shape(op.operands[0]), demands.numbers.get(op.operands[1])
    if isinstance(axis, int) and 0 <= axis < len(shape):
        demands.numbers[op.results[0]] = shape[axis]
    elif shape:
        demands.inside(axis, len(shape))


@rule("tensor.empty", "tensor.generate", "tensor.splat")
def allocate(demands: Demands, op: Op) -> None:
    demands.define(op.results[0], demands.mixed(op.results[0].type.shape, index_operands(op)))


@rule("tensor.cast")
def same_shape(demands: Demands, op: Op) -> None:
    if is_shaped(op.results[0]):
        demands.forward(op.results, op.operands)


@rule("tensor.extract", "tensor.insert")
def access(demands: Demands, op: Op) -> None:
    facts = ops.facts(op.name)
    container, *rest = list(op.operands)[facts.indexed :]
    indices = demands.each(rest)
    if facts.has_affine_indices:
        indices = demands.mapped(decode_map(op.attributes["map"]), indices)
    for index, size in zip(indices, demands.shape(container), strict=False):
        demands.inside(index, size)
    if facts.role is ops.Role.STORE:
        demands.forward(op.results, [container])


@rule("tensor.extract_slice", "tensor.insert_slice", "tensor.parallel_insert_slice")
def slice_(demands: Demands, op: Op) -> None:
    *tensors, offsets, sizes, strides = operand_groups(op)
    whole = tensors[-1][0]
    counts = demands.mixed(numbers(op, "static_sizes"), sizes)
    starts = demands.mixed(numbers(op, "static_offsets"), offsets)
    steps = demands.mixed(numbers(op, "static_strides"), strides)
    for start, count, step, size in zip(starts, counts, steps, demands.shape(whole), strict=False):
        span = demands.apply("muli", demands.apply("subi", count, 1), step)
        demands.at_most(0, start)
        demands.at_most(demands.fold("addi", [start, span, 1]), size)
    if len(tensors) == 2:
        demands.agree(demands.shape(tensors[0][0]), demands.mixed(tensors[0][0].type.shape, sizes))
        demands.forward(op.results, [whole])
    else:
        demands.define(op.results[0], demands.mixed(op.results[0].type.shape, sizes))


@rule("tensor.collapse_shape")
def collapse(demands: Demands, op: Op) -> None:
    demands.define(op.results[0], _grouped(demands, op, demands.shape(op.operands[0])))


@rule("tensor.expand_shape")
def expand(demands: Demands, op: Op) -> None:
    shape = demands.mixed(numbers(op, "static_output_shape"), list(op.operands)[1:])
    demands.agree(_grouped(demands, op, shape), demands.shape(op.operands[0]))
    demands.define(op.results[0], shape)


def _grouped(demands: Demands, op: Op, shape: Shape) -> Shape:
    groups = op.attributes["reassociation"]
    return [demands.fold("muli", [shape[axis.value] for axis in group]) for group in groups]


@rule("tensor.from_elements")
def from_elements(demands: Demands, op: Op) -> None:
    demands.elements[op.results[0]] = demands.each(op.operands)


@rule("tensor.reshape")
def reshape(demands: Demands, op: Op) -> None:
    if shape := demands.elements.get(op.operands[1]) or demands.shape(op.results[0]):
        demands.agree([demands.fold("muli", shape)], [demands.fold("muli", demands.shape(op.operands[0]))])
        demands.define(op.results[0], shape)


@rule("tensor.pad")
def pad(demands: Demands, op: Op) -> None:
    (source,), low, high = operand_groups(op)
    before = demands.mixed(numbers(op, "static_low"), low)
    after = demands.mixed(numbers(op, "static_high"), high)
    for amount in before + after:
        demands.at_most(0, amount)
    parts = zip(demands.shape(source), before, after, strict=True)
    demands.define(op.results[0], [demands.fold("addi", sizes) for sizes in parts])


@rule("tensor.concat")
def concat(demands: Demands, op: Op) -> None:
    axis, shapes = op.attributes["dim"].value, [demands.shape(operand) for operand in op.operands]
    for shape in shapes[1:]:
        demands.agree(shapes[0][:axis] + shapes[0][axis + 1 :], shape[:axis] + shape[axis + 1 :])
    total = demands.fold("addi", [shape[axis] for shape in shapes])
    demands.define(op.results[0], [*shapes[0][:axis], total, *shapes[0][axis + 1 :]])
