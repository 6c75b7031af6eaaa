"""Rewrites the ops that have no guard of their own into ops that do. No pass here drops dead code."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable
from typing import Any

import ml_dtypes

from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Module, Op, Type, Value, context, ir, run_passes, walk
from mlirguard.ir.types import dtype_of, element_type
from mlirguard.jit.guards.sites import Sites
from mlirguard.jit.guards.structured import is_structured, read_structured, write_loops
from mlirguard.jit.memrefs import has_strides
from mlirguard.runtime import DYNAMIC

_SCALABLE = re.compile(r"vector<(?:\d+x)*\[[^<>]*>")
# A comma that no layout follows, or a second one, comes before a memory space.
_MEMORY_SPACE = re.compile(r"memref<[^<>,]*(?:<[^<>]*>)?(?:, strided<[^<>]*>|, #map\d*)?, (?!strided<|#map)")
_LAYOUT_MAP = re.compile(r"memref<[^ ]*, (?:#map|affine_map)")
_DIVIDING_MAP = re.compile(r" (?:mod|floordiv|ceildiv) ")
_CONVERSIONS = {
    "affine.": "lower-affine",
    "scf.forall": "scf-forall-to-parallel",
    "complex.": "convert-complex-to-standard",
}


def outline_of(module: Module) -> str:
    """The module's text without its large constants: a quick way to see which types it uses."""
    return str(module.operation.get_asm(large_elements_limit=1, large_resource_limit=0, assume_verified=True))


def expand(module: Module, outline: str, sites: Sites) -> Module:
    if _SCALABLE.search(outline):
        module = _with_fixed_vectors(module)
    if _MEMORY_SPACE.search(outline) or _LAYOUT_MAP.search(outline):
        _simplify_memrefs(module)
    if "affine." in outline:
        accesses = (op for op in walk(module.operation) if op.name.endswith(("load", "store")))
        sites.written_as.update({str(op.location): op.name for op in accesses})
    passes = [name for needle, name in _CONVERSIONS.items() if needle in outline]
    if passes:
        run_passes(module, ",".join(passes))
    replace = b.Replacements()
    may_divide = _DIVIDING_MAP.search(outline) is not None
    # Inner ops first, since expanding an outer one copies them.
    for op in reversed(walk(module.operation)):
        name = op.name
        if name in _EXPANSIONS:
            with b.at(op):
                results = _EXPANSIONS[name](op)
            if results is not None:
                _remember(sites, op)
                replace(op, results)
        elif is_structured(op) and may_divide:
            _expand_if_not_linear(op, sites, replace)
    replace.finish()
    return module


def _remember(sites: Sites, op: Op) -> None:
    if op.name.startswith("linalg."):
        sites.written_as[str(op.location)] = op.name


def _expand_if_not_linear(op: Op, sites: Sites, replace: b.Replacements) -> None:
    structured = read_structured(op)
    if not structured.is_linear:
        # What was replaced inside its body must be gone before that is copied.
        replace.finish()
        with b.at(op):
            write_loops(structured)
        _remember(sites, op)
        replace(op)


# ---- Types ----


def _with_fixed_vectors(module: Module) -> Module:
    """The same module for a machine whose vscale is 1."""
    text = module.operation.get_asm(print_generic_op_form=True, enable_debug_info=True)
    text = _SCALABLE.sub(lambda found: found[0].replace("[", "").replace("]", ""), text)
    text = re.sub(
        r'"vector\.scalable\.insert"(\(.*?\)) <\{pos = (\d+) : i64\}>',
        r'"vector.insert_strided_slice"\1 <{offsets = [\2], strides = [1]}>',
        text,
    )
    text = re.sub(
        r'"vector\.scalable\.extract"(\(.*?\)) <\{pos = (\d+) : i64\}>(.*-> vector<(\d+)x)',
        r'"vector.extract_strided_slice"\1 <{offsets = [\2], sizes = [\4], strides = [1]}>\3',
        text,
    )
    return ir.Module.parse(text, context())


def _simplified(type_: Type) -> Type:
    """Without a memory space, or a layout that has no strides: such a memref has no views to show it."""
    with ir.Location.unknown(type_.context):
        if isinstance(type_, ir.MemRefType):
            return ir.MemRefType.get(
                type_.shape, _simplified(type_.element_type), type_.layout if has_strides(type_) else None
            )
        if isinstance(type_, ir.UnrankedMemRefType):
            return ir.Type.parse(f"memref<*x{type_.element_type}>")
        if isinstance(type_, ir.FunctionType):
            inputs, results = map(_simplified, type_.inputs), map(_simplified, type_.results)
            return ir.FunctionType.get(list(inputs), list(results))
    return type_


def _simplify_memrefs(module: Module) -> None:
    for op in walk(module.operation):
        arguments = [value for region in op.regions for block in region.blocks for value in block.arguments]
        for value in [*op.results, *arguments]:
            value.set_type(_simplified(value.type))
        key = {"func.func": "function_type", "memref.global": "type"}.get(op.name)
        if key is not None:
            op.attributes[key] = ir.TypeAttr.get(_simplified(op.attributes[key].value))


# ---- Ops. Each gives the op's new results, or None to leave it. ----


def _softmax(op: Op) -> list[Value]:
    source, target = op.operands
    axis, element = op.attributes["dimension"].value, source.type.element_type
    sizes = b.sizes_of(source)

    def number(constant: float) -> Value:
        return b.value("arith.constant", (), element, value=ir.FloatAttr.get(element, constant))

    def row(indices: list[b.Index]) -> None:
        def place(i: b.Index) -> list[b.Index]:
            return [*indices[:axis], i, *indices[axis + 1 :]]

        def larger(i: Value, largest: Value) -> list[Value]:
            return [b.binary("arith.maxnumf", b.load(source, place(i)), largest)]

        def add_power(i: Value, total: Value) -> list[Value]:
            power = b.value("math.exp", [b.binary("arith.subf", b.load(source, place(i)), largest)], element)
            b.store(power, target, place(i))
            return [b.binary("arith.addf", power, total)]

        def divide(i: Value) -> None:
            b.store(b.binary("arith.divf", b.load(target, place(i)), total), target, place(i))

        (largest,) = b.loop(sizes[axis], larger, [number(float("-inf"))])
        (total,) = b.loop(sizes[axis], add_power, [number(0.0)])
        b.loop(sizes[axis], divide)

    b.nest([1 if i == axis else size for i, size in enumerate(sizes)], row)
    return []


def _tiling(op: Op, packed: Value) -> tuple[list[int], list[int], list[b.Index]]:
    """The plain dimension behind each outer one, the tiled dimensions, and the tiles."""
    tiled = list(op.attributes["inner_dims_pos"])
    rank = packed.type.rank - len(tiled)
    outer = list(op.attributes["outer_dims_perm"]) if "outer_dims_perm" in op.attributes else []
    return outer or list(range(rank)), tiled, b.sizes_of(packed)[rank:]


def _pack(op: Op) -> list[Value]:
    plain, packed = op.operands[0], op.operands[1]
    padding = op.operands[2] if op.attributes["operandSegmentSizes"][2] else None
    outer, tiled, tiles = _tiling(op, packed)

    def element(indices: list[b.Index]) -> None:
        place = [indices[outer.index(dimension)] for dimension in range(len(outer))]
        inside = b.constant(1, "i1")
        for dimension, tile, inner in zip(tiled, tiles, indices[len(outer) :], strict=True):
            place[dimension] = b.binary("arith.addi", b.times(place[dimension], tile), inner)
            fits = b.compare("slt", place[dimension], b.size_of(plain, dimension))
            inside = b.binary("arith.andi", inside, fits)
        if padding is None:
            b.store(b.load(plain, place), packed, indices)
        else:
            b.branch(
                inside,
                lambda: b.store(b.load(plain, place), packed, indices),
                lambda: b.store(padding, packed, indices),
            )

    b.nest(b.sizes_of(packed), element)
    return []


def _unpack(op: Op) -> list[Value]:
    packed, plain = op.operands[0], op.operands[1]
    outer, tiled, tiles = _tiling(op, packed)

    def element(indices: list[b.Index]) -> None:
        blocks, inner = list(indices), []
        for dimension, tile in zip(tiled, tiles, strict=True):
            blocks[dimension] = b.binary("arith.divui", indices[dimension], tile)
            inner.append(b.binary("arith.remui", indices[dimension], tile))
        b.store(b.load(packed, [*(blocks[dimension] for dimension in outer), *inner]), plain, indices)

    b.nest(b.sizes_of(plain), element)
    return []


def _masked_access(op: Op) -> list[Value] | None:
    """Fold a vector.mask into the transfer or gather that it holds."""
    inner = b.body_of(op).operations[0].operation
    mask, operands = op.operands[0], list(inner.operands)
    attributes: dict[str, Any] = {name: inner.attributes[name] for name in inner.attributes}
    if inner.name in ("vector.transfer_read", "vector.transfer_write"):
        counts = list(attributes["operandSegmentSizes"])
        if counts[-1]:
            mask = b.binary("arith.andi", mask, operands.pop())
        operands.append(mask)
        attributes["operandSegmentSizes"] = b.segments(*counts[:-1], 1)
    elif inner.name == "vector.gather":
        operands[-2] = b.binary("arith.andi", mask, operands[-2])
    else:
        return None
    with inner.location:
        results = list(b.create(inner.name, operands, [r.type for r in inner.results], **attributes).results)
    return [b.select(mask, results[0], op.operands[1])] if len(op.operands) > 1 else results


def _classify(op: Op) -> list[Value]:
    operand = op.operands[0]
    limits = ml_dtypes.finfo(dtype_of(operand.type))
    wide = b.with_element(operand.type, b.type_("f64"))
    widened = operand if operand.type == wide else b.value("arith.extf", [operand], wide)
    magnitude = b.value("math.absf", [widened], wide)

    def holds(predicate: str, limit: float) -> Value:
        number = b.attribute(f"{['oeq', 'ogt', 'oge', 'olt', 'ole'].index(predicate) + 1} : i64")
        bound = b.filled(wide, ir.FloatAttr.get(b.type_("f64"), limit))
        return b.value(
            "arith.cmpf", [magnitude, bound], b.with_element(wide, b.type_("i1")), predicate=number
        )

    if op.name == "arith.flush_denormals":
        zero = b.filled(operand.type, ir.FloatAttr.get(element_type(operand.type), 0.0))
        return [
            b.select(
                holds("olt", float(limits.smallest_normal)), b.binary("arith.mulf", operand, zero), operand
            )
        ]
    if op.name == "math.isinf":
        return [holds("oeq", math.inf)]
    finite = holds("olt", math.inf)
    if op.name == "math.isfinite":
        return [finite]
    return [b.binary("arith.andi", finite, holds("oge", float(limits.smallest_normal)))]


def _complex_bitcast(op: Op) -> list[Value]:
    """The real part is in the low bits."""
    source, target = op.operands[0], op.result.type
    pair = source.type if isinstance(source.type, ir.ComplexType) else target
    part, width = pair.element_type, pair.element_type.width
    half, whole = b.type_(f"i{width}"), b.type_(f"i{2 * width}")
    shift = b.constant(width, str(whole))
    if isinstance(source.type, ir.ComplexType):
        parts = (
            b.value("arith.bitcast", [b.value(name, [source], part)], half)
            for name in ("complex.re", "complex.im")
        )
        low, high = (b.value("arith.extui", [bits], whole) for bits in parts)
        return [
            b.value(
                "arith.bitcast", [b.binary("arith.ori", low, b.binary("arith.shli", high, shift))], target
            )
        ]
    bits = b.value("arith.bitcast", [source], whole)
    halves = (b.value("arith.trunci", [word], half) for word in (bits, b.binary("arith.shrui", bits, shift)))
    return [b.value("complex.create", [b.value("arith.bitcast", [word], part) for word in halves], target)]


def _widen_factors(op: Op) -> None:
    """A contraction's factors are promoted to its accumulator's type, which MLIR's lowering cannot do."""
    wanted = element_type(op.result.type)
    for position in (0, 1):
        factor = op.operands[position]
        if factor.type.element_type != wanted:
            name = "arith.extf" if isinstance(wanted, ir.FloatType) else "arith.extsi"
            with ir.InsertionPoint(op.parent if op.parent.name == "vector.mask" else op):
                op.operands[position] = b.value(name, [factor], b.with_element(factor.type, wanted))


def _dynamic_row(op: Op) -> list[Value] | None:
    """LLVM can pick a lane at run time, but not a row: so take every row, and select."""
    fixed = 1 if op.name == "vector.extract" else 2
    values, indices = list(op.operands)[:fixed], list(op.operands)[fixed:]
    position, shape = list(op.attributes["static_position"]), values[-1].type.shape
    rows = [axis for axis, number in enumerate(position[: len(shape) - 1]) if number == DYNAMIC]
    if not rows:
        return None
    result = None
    for choice in itertools.product(*(range(shape[axis]) for axis in rows)):
        chosen = b.constant(1, "i1")
        for axis, row, given in zip(rows, choice, indices, strict=False):
            position[axis] = row
            chosen = b.binary("arith.andi", chosen, b.compare("eq", given, row))
        place = ir.DenseI64ArrayAttr.get(position)
        taken = b.value(op.name, [*values, *indices[len(rows) :]], op.result.type, static_position=place)
        result = taken if result is None else b.select(chosen, taken, result)
    return [result]


def _same_operands(op: Op) -> list[Value]:
    return list(op.operands)


_EXPANSIONS: dict[str, Callable[[Op], list[Value] | None]] = {
    "linalg.softmax": _softmax,
    "linalg.pack": _pack,
    "linalg.unpack": _unpack,
    "arith.flush_denormals": _classify,
    # Any vector.fma that is left later comes from a contraction, and is not to be fused.
    "vector.fma": lambda op: [b.value("math.fma", list(op.operands), op.result.type)],
    "math.isinf": _classify,
    "math.isfinite": _classify,
    "math.isnormal": _classify,
    "complex.bitcast": _complex_bitcast,
    "vector.contract": _widen_factors,
    "vector.extract": _dynamic_row,
    "vector.insert": _dynamic_row,
    "vector.mask": _masked_access,
    "vector.vscale": lambda op: [b.constant(1)],
    # MLIR's lowering of these two can trap on a quotient that it does not use.
    "index.ceildivs": lambda op: [b.binary("arith.ceildivsi", *op.operands)],
    "index.floordivs": lambda op: [b.binary("arith.floordivsi", *op.operands)],
    "memref.prefetch": lambda op: [],
    # Promises to the optimiser: were one false, it could hide the very fault that we look for.
    "memref.assume_alignment": _same_operands,
    "memref.distinct_objects": _same_operands,
    "memref.memory_space_cast": _same_operands,
}
