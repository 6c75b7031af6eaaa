"""Loops, choices and accesses by affine maps."""

from __future__ import annotations

from dataclasses import replace

from mlirguard.ir.affine import decode_map
from mlirguard.ir.bindings import Op
from mlirguard.ir.structure import numbers, segment_positions, split
from mlirguard.ops.dialects.scf import carried
from mlirguard.ops.entries import Bound, Facts, Range, Role, at, enter, to_results


def _for_ranges(loop: Op) -> list[Range]:
    maps = (decode_map(loop.attributes[f"{side}BoundMap"]) for side in ("lower", "upper"))
    lower, upper = map(Bound, maps, segment_positions(loop))
    return [Range(lower, upper, Bound.constant(loop.attributes["step"].value))]


def _parallel_ranges(loop: Op) -> list[Range]:
    operands = iter(range(len(loop.operands)))

    def bounds(side: str) -> list[Bound]:
        whole = decode_map(loop.attributes[f"{side}BoundsMap"])
        (positions,) = split(operands, [whole.inputs])
        groups = split(whole.results, numbers(loop, f"{side}BoundsGroups"))
        return [Bound(replace(whole, results=group), positions) for group in groups]

    steps = [Bound.constant(step.value) for step in loop.attributes["steps"]]
    return list(map(Range, bounds("lower"), bounds("upper"), steps))


def _dma_target(op: Op) -> list[int]:
    return [1 + decode_map(op.attributes["src_map"]).inputs]


enter("affine", "apply min max delinearize_index linearize_index", Facts(Role.SCALAR))
enter("affine", "for", Facts(Role.LOOP, enters=carried, leaves=carried, ranges=_for_ranges))
enter(
    "affine", "parallel", Facts(Role.LOOP, ranges=_parallel_ranges, is_parallel=True, ends_stack_buffers=True)
)
enter("affine", "if", Facts(Role.CHOICE, leaves=to_results))
enter("affine", "yield", Facts(Role.YIELD))
enter("affine", "load vector_load", Facts(Role.LOAD, reads=at(0), indexed=0, has_affine_indices=True))
enter("affine", "store vector_store", Facts(Role.STORE, writes=at(1), indexed=1, has_affine_indices=True))
enter("affine", "prefetch", Facts(Role.HINT))
enter("affine", "dma_start", Facts(Role.COPY, reads=at(0), writes=_dma_target, is_deferred=True))
enter("affine", "dma_wait", Facts(Role.WAIT, reads=at(0)))
