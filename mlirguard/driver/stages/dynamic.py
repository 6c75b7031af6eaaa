"""Takes each set of inputs through the run and compare stages.

The two take turns, since inputs can be large and one trial's are dropped before the next are made.
"""

from __future__ import annotations

from dataclasses import replace

from mlirguard.driver.evidence import Attempt, StageReport
from mlirguard.driver.stages.bench import Bench, how_to_repeat
from mlirguard.driver.stages.circumstances import tell_vscales
from mlirguard.driver.stages.compare import against_expected, compare_steps, conclude, differences
from mlirguard.driver.stages.engines import engine_for
from mlirguard.driver.stages.overflowing import overflow_the_stack
from mlirguard.driver.stages.own_lowering import is_excused
from mlirguard.driver.stages.prove import prove
from mlirguard.driver.stages.run import run
from mlirguard.driver.stages.source_faults import undefined_source
from mlirguard.driver.stages.subject import Subject
from mlirguard.driver.stages.trying import try_trial
from mlirguard.ir.evaluation import UndefinedBehaviour
from mlirguard.results import Gap, Stage
from mlirguard.support.errors import Unsupported

_UNCOUNTED = "the inputs reach all of the code: its blocks were not counted"


def run_and_compare(subject: Subject) -> list[StageReport]:
    try:
        subject.oracle()
        bench = Bench(subject, engine_for(subject))
    except Unsupported as error:
        return [StageReport(Stage.EXECUTE, gaps=[error.gap])]
    bench.report(bench.engine.findings)
    try:
        if subject.witness is not None:
            _repeat(bench, subject.witness)
        else:
            _try_trials(bench)
            # Each may hand `try_arguments` inputs of its own.
            for seek in (_reach_every_block, overflow_the_stack):
                if bench.goes_on():
                    seek(bench)
            bench.is_over |= bench.has_resumed
            unproved = prove(bench)
            conclude(bench)
            bench.comparison.gaps += unproved
    except UndefinedBehaviour as undefined:
        said = undefined_source(subject, undefined)
        if isinstance(said, Gap):
            bench.comparison.gaps.append(said)
        else:
            bench.report([said])
        if subject.options.keep_going:
            run(bench, Attempt(bench.oracle.any_arguments()))
    except Unsupported as error:
        bench.comparison.gaps.append(error.gap)
    tell_vscales(bench)
    return [bench.execution, bench.comparison]


def excuse_undefined_source(subject: Subject) -> StageReport | None:
    """The report on a source that already has an index out of bounds, if this one has."""
    try:
        with subject.watch.step("reference"):
            next(subject.oracle().trials(), None)
    except UndefinedBehaviour as undefined:
        if undefined.kind == "out-of-bounds":
            said = undefined_source(subject, undefined)
            if isinstance(said, Gap):
                return StageReport(Stage.COMPARE, gaps=[said])
            return StageReport(Stage.COMPARE, [replace(said, notes=how_to_repeat(subject))])
    except Unsupported:
        pass
    return None


def _try_trials(bench: Bench) -> None:
    form = bench.subject.form
    last, specification = form.lowered.module if form.lowered else None, bench.subject.specification
    if last is None and specification is not None and specification.gap is None:
        # Inputs aim at what differs. A fault that our lowering shares differs only from this.
        last = specification.written
    read = specification.used_arguments() if specification is not None else ()
    trials, count = bench.oracle.trials(form.buffers.module, last, read), 0
    while bench.goes_on():
        try:
            with bench.subject.watch.step("reference"):
                trial = next(trials, None)
        except Unsupported as error:
            if count:
                raise
            _try_without_reference(bench, error.gap)
            return
        if trial is None:
            return
        try_trial(bench, trial, refill=count % 2 == 1)
        del trial
        count += 1


def _try_without_reference(bench: Bench, gap: Gap) -> None:
    if bench.oracle.expected is None:
        bench.comparison.gaps.append(gap)
    else:
        bench.comparison.evidence.notes.append(f"compared with the expected outputs alone: {gap.message}")
    try:
        attempt = Attempt(bench.oracle.any_arguments())
    except Unsupported as error:
        bench.execution.gaps.append(error.gap)
        return
    done = run(bench, attempt)
    if not bench.is_over:
        bench.report(against_expected(bench, None, done.outputs))


def _reach_every_block(bench: Bench) -> None:
    counter = bench.engine.counter
    if counter is None:
        bench.assume(_UNCOUNTED)
    elif counter.blocks:
        if not all(counter.entered):
            from mlirguard.driver.stages.reaching import Reaching

            Reaching(bench, counter).run()
        bench.execution.evidence.metrics |= {
            "blocks": len(counter.blocks),
            "blocks_run": sum(counter.entered),
        }


def _repeat(bench: Bench, witness: Attempt) -> None:
    """A variation belongs to one program, so this one's of the same label takes its place."""
    label = witness.variation and witness.variation.label
    attempt = replace(witness, variation=next((v for v in bench.engine.variations if v.label == label), None))
    done = run(bench, attempt)
    if attempt.trial is not None and not bench.is_over:
        wrong = differences(bench, attempt.trial, done)
        if wrong and not is_excused(bench, attempt.trial):
            bench.report(wrong, attempt)
        elif attempt.is_stepwise and not wrong:
            compare_steps(bench, attempt.trial, attempt, done)
