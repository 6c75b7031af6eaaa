"""Tries inputs that gave the right result again: after another call, overlapping, or with longer vectors."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from mlirguard.driver.evidence import Attempt
from mlirguard.driver.stages.bench import Bench
from mlirguard.driver.stages.causes import explained
from mlirguard.driver.stages.compare import differences
from mlirguard.driver.stages.run import run
from mlirguard.ir.bindings import Type, ir
from mlirguard.ir.evaluation import Call, Circumstances, Overlap, UndefinedBehaviour
from mlirguard.ir.formats import dense_strides
from mlirguard.ir.symbols import argument_marks
from mlirguard.ir.types import DYNAMIC, Array, is_memref
from mlirguard.jit import VSCALE_IS_ONE, Run
from mlirguard.model.trial import Trial
from mlirguard.ops.scaling import VSCALES
from mlirguard.results import Gap, GapKind, InputKind
from mlirguard.support.errors import Unsupported
from mlirguard.support.patience import Endless, patience
from mlirguard.support.wording import listed

_APART = "the memref arguments do not overlap; --may-alias tries those that do"
_MOST_SECOND_CALLS, _MOST_OVERLAPS = 12, 200
# A fault may need the overlap to lie within one vector, or beyond it.
_SHIFTS = (0, 1, 8)
# The first trial also gets each shift up to here.
_NEAR = 16
# With more elements than this, only the first trial gets these runs, and no shift but `_SHIFTS`.
_LARGE = 1 << 15
_REFERENCE_SECONDS = 60


def after_another_call(bench: Bench, trial: Trial, *_: Attempt | Run) -> None:
    """The earlier call has other inputs where there are any, so that a stale value shows."""
    if not bench.subject.has_state:
        return
    if trial.has_user_reference or InputKind.SECOND_CALL in bench.subject.options.skip_inputs:
        bench.assume("the entry is called once: what it leaves in globals was not checked")
    elif bench.tried[InputKind.SECOND_CALL] < (1 if _is_large(trial) else _MOST_SECOND_CALLS):
        call = Call(trial.arguments, trial.result_shapes)
        earlier, bench.last_call = bench.last_call or call, call
        _try(bench, trial, Circumstances(earlier=earlier), InputKind.SECOND_CALL)


def with_overlapping_arguments(bench: Bench, trial: Trial, *_: Attempt | Run) -> None:
    options, is_first = bench.subject.options, not bench.tried[InputKind.ALIASED]
    if sum(map(is_memref, bench.oracle.signature.arguments)) < 2:
        return
    if not options.may_alias or InputKind.ALIASED in options.skip_inputs:
        bench.assume(_APART)
    elif trial.has_user_reference:
        _note_gap(bench, Gap(GapKind.UNSUPPORTED, "--reference cannot say what overlapping arguments give"))
    elif is_first or not _is_large(trial):
        for overlap in sorted(_overlaps(bench, trial, is_first), key=lambda each: each.shift not in _SHIFTS):
            if bench.tried[InputKind.ALIASED] < _MOST_OVERLAPS or (is_first and overlap.shift in _SHIFTS):
                shared = replace(trial, arguments=_agreeing(trial.arguments, overlap))
                _try(bench, shared, Circumstances(overlap=overlap), InputKind.ALIASED)


def with_longer_vectors(bench: Bench, trial: Trial, *_: Attempt | Run) -> None:
    for vscale in VSCALES[1:] if bench.subject.depends_on_vscale else ():
        if _try(bench, trial, Circumstances(vscale=vscale), None):
            bench.vscales.add(vscale)


def tell_vscales(bench: Bench) -> None:
    """Each compiled program takes vscale to be 1, but some stood for another."""
    if bench.subject.depends_on_vscale:
        bench.execution.assumptions = [each for each in bench.execution.assumptions if each != VSCALE_IS_ONE]
        bench.assume(f"vscale is {listed(list(map(str, sorted(bench.vscales))), 'or')}")


def _try(bench: Bench, plain: Trial, circumstances: Circumstances, kind: InputKind | None) -> bool:
    """False if nothing ran, as where the source is undefined in these circumstances."""
    if bench.is_over:
        return False
    if kind is not None:
        bench.tried[kind] += 1
    try:
        with bench.subject.watch.step("reference"), patience(_REFERENCE_SECONDS):
            trial = bench.oracle.under(circumstances, plain)
    except UndefinedBehaviour:
        return False
    except Endless:
        _note_gap(bench, Gap(GapKind.RESOURCES, f"{circumstances}, the source did not end in time"))
        return False
    except Unsupported as error:
        _note_gap(bench, replace(error.gap, message=f"{circumstances}, {error.gap.message}"))
        return False
    trial.kinds = trial.kinds if kind is None else (kind.value,)
    attempt = Attempt(trial.arguments, trial)
    done = run(bench, attempt)
    if not bench.is_over:
        bench.report(explained(bench, trial, attempt, done, differences(bench, trial, done)), attempt)
    return True


def _note_gap(bench: Bench, gap: Gap) -> None:
    if not bench.comparison.gaps:
        bench.comparison.gaps.append(gap)


def _is_large(trial: Trial) -> bool:
    return sum(array.size for array in trial.arguments) > _LARGE


def _overlaps(bench: Bench, trial: Trial, is_first: bool) -> Iterator[Overlap]:
    types, strides = bench.oracle.signature.arguments, bench.subject.options.arg_strides
    marks = argument_marks(bench.oracle.function)
    sharers = [n for n, type_ in enumerate(types) if is_memref(type_) and "llvm.noalias" not in marks[n]]
    for first, second in itertools.permutations(sharers, 2):
        one, other, element = trial.arguments[first], trial.arguments[second], types[first].element_type
        if element != types[second].element_type or isinstance(element, ir.VectorType):
            bench.assume("memref arguments of vectors, or of different element types, do not overlap")
        elif not one.size or not other.size:
            continue
        elif all(n not in strides and _admits_dense(types[n], trial.arguments[n]) for n in (first, second)):
            more = (*range(_NEAR + 1), one.size // 2, one.size - 1) * (is_first and not _is_large(trial))
            shifts = sorted({*_SHIFTS, *more} - ({0} if first > second else set()))
            yield from (Overlap(first, second, shift) for shift in shifts if shift < one.size)
        elif first < second:
            is_twin = (types[first], one.shape, strides.get(first)) == (
                types[second],
                other.shape,
                strides.get(second),
            )
            yield from [Overlap(first, second, 0)] * is_twin
            bench.assume(f"the strided arguments {first} and {second} do not overlap{' in part' * is_twin}")


def _admits_dense(type_: Type, array: Array) -> bool:
    if not type_.has_rank or isinstance(type_.layout, ir.AffineMapAttr):
        return not type_.has_rank or type_.layout.value == ir.AffineMap.get_identity(
            type_.rank, type_.context
        )
    strides, offset = type_.get_strides_and_offset()
    dense = dense_strides(array.shape)
    return all(stated in (DYNAMIC, n) for stated, n in zip((offset, *strides), (0, *dense), strict=True))


def _agreeing(arguments: Sequence[Array], overlap: Overlap) -> list[Array]:
    """Where the two overlap, the second takes the first one's values."""
    second = np.array(arguments[overlap.second], order="C")
    common = arguments[overlap.first].reshape(-1)[overlap.shift :][: second.size]
    second.reshape(-1)[: common.size] = common
    return [second if position == overlap.second else array for position, array in enumerate(arguments)]
