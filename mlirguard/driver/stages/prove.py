"""The prove stage: equal values for all inputs, once the runs have found no difference."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

from mlirguard import ops
from mlirguard.driver.stages.bench import Bench
from mlirguard.driver.stages.trying import try_arguments
from mlirguard.equivalence.question import Effort, NotProved, Proved, Prover, Question
from mlirguard.ir.bindings import ir, walk
from mlirguard.results import Gap, GapKind, InputKind
from mlirguard.support import importing

# A proof runs both sides, more slowly than the reference does. Past this, no default budget would last.
_MOST_REFERENCE_WORK = 10**9
# Ops on whole arrays take a proof over three times that work, and the routine budget is small.
_MOST_WORK_ON_ARRAYS = 10**8
# More of them, in arguments and constants, take time and memory that only --prove may spend.
_MOST_ELEMENTS = 1 << 22
_STEP = "proof"


def prove(bench: Bench) -> list[Gap]:
    """A proof is evidence of the compare stage. Its absence is a gap only under --prove."""
    options, evidence = bench.subject.options, bench.comparison.evidence
    if not (bench.has_matched and options.seeks_proof):
        return []
    try:
        answer = _answer(bench)
    except Exception as error:
        if options.prove or bench.subject.watch.current_step != _STEP:
            raise
        # The runs have earned their verdict without the proof that nobody asked for.
        answer = Gap(GapKind.INTERNAL_ERROR, f"internal error: {error!r}")
    if isinstance(answer, Proved):
        evidence.is_proved, evidence.proof = True, answer.statement
        return []
    evidence.proof = answer.message
    gap = replace(answer, message=f"equal values are not proved: {answer.message}")
    return [gap] if options.prove and not bench.is_over else []


def _provers() -> Iterator[Prover]:
    """They are asked in turn, until one has a proof for all values."""
    with importing.quickly():
        from mlirguard.equivalence.reals import prove_over_the_reals
    yield prove_over_the_reals
    with importing.quickly():
        from mlirguard.equivalence.integers.prover import prove_for_integers
    yield prove_for_integers


def _answer(bench: Bench) -> Proved | Gap:
    subject, options = bench.subject, bench.subject.options
    if subject.form.lowered is not None:
        return Gap(GapKind.UNSUPPORTED, "the pipeline's output is in the LLVM dialect")
    if options.reference:
        return Gap(GapKind.UNSUPPORTED, "the results are to equal those of --reference, which is no formula")
    if subject.specification is not None:
        return Gap(GapKind.UNSUPPORTED, "the proof knows a front end's ops only by the built-in lowering")
    if not bench.samples:
        return Gap(GapKind.UNSUPPORTED, "the reference cannot run the source")
    effort = Effort.DEMANDED if options.prove else Effort.BLUNT if bench.is_blunt else Effort.ROUTINE
    if not options.prove and _is_large(bench, effort):
        return Gap(GapKind.LIMIT, "with a function this large, only --prove tries")
    question = Question(
        subject.source.module,
        subject.form.buffers.module,
        subject.entry,
        list(bench.samples),
        effort,
        options.seed,
        options.max_tensor_bytes,
        options.range,
        InputKind.EXTREME.value in options.skip_inputs,
    )
    best: Proved | Gap = Gap(GapKind.UNSUPPORTED, "no prover takes a function of this kind")
    for position, prover in enumerate(_provers()):
        with subject.watch.step(_STEP):
            answer = prover(replace(question, is_proved_in_part=isinstance(best, Proved)))
        if answer is None:
            continue
        _try_candidates(bench, answer)
        if bench.is_over:
            return Gap(GapKind.UNDECIDED, "the inputs that it proposed showed a fault")
        if isinstance(answer, Proved):
            best = answer
            if not answer.is_partial:
                break
        elif isinstance(best, Gap) and (not position or answer.gap.kind is GapKind.UNDECIDED):
            # A later prover that got to the end knows more of why there is no proof.
            best = answer.gap
    return best


def _try_candidates(bench: Bench, answer: Proved | NotProved) -> None:
    candidates = iter(answer.candidates)
    while bench.oracle.chooses_inputs and not bench.is_over:
        with bench.subject.watch.step(_STEP):
            candidate = next(candidates, None)
        if candidate is None:
            return
        try_arguments(bench, candidate.arguments, InputKind.PROOF.value, candidate.label)


def _is_large(bench: Bench, effort: Effort) -> bool:
    is_routine_on_arrays = effort is Effort.ROUTINE and not bench.subject.source.contents.having(
        ops.Role.LOOP
    )
    if min(bench.samples.values()) > (_MOST_WORK_ON_ARRAYS if is_routine_on_arrays else _MOST_REFERENCE_WORK):
        return True
    source = walk(bench.subject.source.module.operation)
    types = (op.result.type for op in source if ops.role(op) in (ops.Role.CONSTANT, ops.Role.GLOBAL))
    constants = [type_.shape for type_ in types if isinstance(type_, ir.ShapedType)]
    return sum(map(math.prod, [*next(iter(bench.samples)).shapes, *constants])) > _MOST_ELEMENTS
