"""Runs the pipeline under test, and finds the form of its output that is judged."""

from __future__ import annotations

import re
from dataclasses import field
from typing import NamedTuple

from mlirguard import ops
from mlirguard.descriptions.standard import standardized
from mlirguard.driver import finishing
from mlirguard.driver.options import Options
from mlirguard.driver.sources import Source, own_gap_kind, read_one_source, tool_of
from mlirguard.frontends.lowerings import lowerings
from mlirguard.ir.bindings import children
from mlirguard.model import modules
from mlirguard.ops import Role, Storage
from mlirguard.pipeline import loading, runner
from mlirguard.pipeline.runner import Step
from mlirguard.pipeline.snapshot import OUT_OF_MEMORY, PassFault, Snapshot
from mlirguard.results import Finding, Gap, GapKind, Rule
from mlirguard.support.errors import Unsupported
from mlirguard.support.records import dataclass

# In the LLVM dialect, these show that functions and branches, or buffers, have begun to be lowered.
_CONTROL = (Role.RETURN, Role.JUMP, Role.TWO_WAY_BRANCH, Role.SWITCH)
_BUFFERS = (Role.REPACK, Role.LOAD, Role.STORE, Role.ATOMIC, Role.CALL)
# Each of our named pipelines has one of these.
_OF_OUR_PIPELINES = ("mlirguard-", "convert-elementwise-to-linalg")
_FOR_LOWER_DIALECTS = re.compile("^linalg-|bufferiz|transform-interpreter")
_FOR_ANY_DIALECT = ("canonicalize", "cse", "inline", "sccp", "symbol-dce", "remove-dead-values")


class Form(NamedTuple):
    """IR to judge: `buffers` statically, and `lowered`, where there is one, by running it."""

    buffers: Snapshot
    lowered: Snapshot | None = None
    # Where we made `buffers` by finishing the pipeline's output, that output.
    unfinished: Snapshot | None = None

    @property
    def as_left(self) -> Snapshot:
        """The IR before any step of our own."""
        return self.unfinished or self.buffers


@dataclass
class Compilation:
    """What ran on `start`. Exactly one of `form` and `fault` is set, once it has ended."""

    start: Snapshot
    steps: list[Step] = field(default_factory=list)
    form: Form | None = None
    fault: PassFault | None = None
    notes: list[str] = field(default_factory=list)
    # The output of `steps`, if it needed finishing. Then `form` is what `finishing` made of it, or the
    # output itself if `finishing` declined. Those passes are not on trial.
    unfinished: Snapshot | None = None
    finishing: list[Step] = field(default_factory=list)
    declined: PassFault | None = None
    changed_nothing: bool = False
    # Set if `start` holds the user's own ops, which each later form must be rid of in the same way.
    source: Source | None = None
    # The source in its front-end dialect, if what is under test began from that and not from our lowering.
    written: Snapshot | None = None

    def for_engines(self, snapshot: Snapshot) -> Snapshot:
        """`start`, or what some of `steps` made of it, in upstream ops. May raise Unsupported."""
        standard = self.source.like_standard(snapshot) if self.source else standardized(snapshot)
        known = [*self.notes, *(self.source.notes if self.source else ())]
        self.notes += [note for note in standard.notes if note not in known]
        return standard.snapshot


class DefaultDeclined(Unsupported):
    """The `default` that stands in for a pipeline declined the module, which is no fault of anyone's."""


def chosen_pipeline(source: Source, options: Options) -> str | None:
    if options.against or options.pipeline:
        return options.pipeline
    if isinstance(text := source.as_written.tool_text, str) and (
        recorded := loading.reproducer_pipeline(text)
    ):
        return recorded
    return "default" if finishing.needs_buffers(source.linalg) else "none"


def compile_source(source: Source, pipeline: str | None, options: Options, timeout: float) -> Compilation:
    if options.against:
        other = read_one_source(options.against, options)
        start = without_schedules(other.as_written)
        done = Compilation(
            start, notes=[f"the compiled form is {options.against}", *other.notes], source=source
        )
    else:
        assert pipeline is not None
        steps = runner.steps_of(loading.load(pipeline).elements, tool_of(options))
        if options.pipeline is None and pipeline in ("default", "none"):
            done = Compilation(without_schedules(source.linalg), steps)
        else:
            done = Compilation(starting_point(source, steps), steps, source=source)
        if _has_schedules(source.as_written) and not _has_schedules(done.start):
            done.notes.append(
                "the embedded schedule was not applied; `--pipeline transform-interpreter` applies it"
            )
    output = runner.run(done.start, done.steps, timeout)
    if not options.against and _was_meant_for_linalg(source, done, output):
        done.start = _with_schedules_for(done.steps, source.linalg)
        done.notes.append("the pipeline does not work on the module as written, so it got the lowered one")
        output = runner.run(done.start, done.steps, timeout)
    if source.front_ends and (options.against or lowerings(done.start.contents)):
        done.written = without_schedules(source.standard.snapshot)
    if isinstance(output, PassFault):
        if options.pipeline is None and pipeline == "default" and output.rule == Rule.PASS_FAILED:
            raise DefaultDeclined(
                f"the `default` pipeline cannot compile this module: {output}", GapKind.OWN_STEP
            )
        done.fault = output
    elif is_lowering_to_llvm(output, done.start):
        done.form = Form(done.for_engines(_last_with_memrefs(done, timeout)), output)
    else:
        if done.steps and options.pipeline not in (None, "default") and _is_same(output, done.start):
            done.changed_nothing = True
            done.notes.append("the pipeline changed nothing in this module")
        _finish(done, done.for_engines(without_schedules(output)), timeout)
    return done


def compiled_elsewhere(source: Snapshot, output: Snapshot, timeout: float) -> Compilation:
    """Of passes that have run already. The buffers of output in the LLVM dialect are those of `source`."""
    done = Compilation(without_schedules(output))
    if is_lowering_to_llvm(output, source):
        done.form = Form(without_schedules(source), output)
    else:
        _finish(done, done.start, timeout)
    return done


def _is_same(this: Snapshot, that: Snapshot) -> bool:
    """But for locations, which a tool rewrites."""
    return this.contents == that.contents and (
        this.bytecode == that.bytecode or str(this.module) == str(that.module)
    )


def finding_of(fault: PassFault, options: Options) -> Finding:
    """Raises Unsupported for a pass that ran out of time, or whose fault is ignored."""
    if fault.rule is None:
        raise out_of_time(fault, options.timeout)
    if fault.rule in options.ignore:
        raise Unsupported(str(fault), GapKind.IGNORED_FAULT)
    return fault.finding()


def starting_point(source: Source, steps: list[Step]) -> Snapshot:
    """The source as written, but in linalg for our own pipelines, which lower no front end."""
    is_ours = not steps or any(step.element.name.startswith(_OF_OUR_PIPELINES) for step in steps)
    needs_linalg = is_ours and not source.is_rewritten and not _names_a_front_end(source, steps)
    return _with_schedules_for(steps, source.linalg if needs_linalg else source.as_written)


def _names_a_front_end(source: Source, steps: list[Step]) -> bool:
    names = [step.element.name.replace("chlo", "stablehlo") for step in steps]
    return any(
        dialect.replace("chlo", "stablehlo") in name for name in names for dialect in source.front_ends
    )


def _was_meant_for_linalg(source: Source, done: Compilation, output: Snapshot | PassFault) -> bool:
    """Such as bufferization, which declines TOSA, or a fusion of linalg ops, which finds none."""
    if not lowerings(done.start.contents) or source.is_rewritten or _names_a_front_end(source, done.steps):
        return False
    if all(step.element.name in _FOR_ANY_DIALECT for step in done.steps):
        return False
    if isinstance(output, PassFault):
        return output.rule == Rule.PASS_FAILED and bool(_FOR_LOWER_DIALECTS.search(output.element.name))
    is_too_early = any(_FOR_LOWER_DIALECTS.search(step.element.name) for step in done.steps)
    is_unlowered = bool(lowerings(output.contents)) and not output.contents.uses("linalg")
    return _is_same(output, done.start) or (is_too_early and is_unlowered)


def _with_schedules_for(steps: list[Step], start: Snapshot) -> Snapshot:
    interprets = any("transform" in step.element.name and not step.element.libraries for step in steps)
    return start if interprets else without_schedules(start)


def _has_schedules(snapshot: Snapshot) -> bool:
    return any(map(modules.is_schedule, children(snapshot.module.body)))


def without_schedules(snapshot: Snapshot) -> Snapshot:
    if not _has_schedules(snapshot):
        return snapshot
    module = snapshot.copy()
    modules.drop_schedules(module)
    return snapshot.with_module(module)


def is_lowering_to_llvm(snapshot: Snapshot, start: Snapshot) -> bool:
    # convert-scf-to-openmp keeps the totals of reductions behind raw pointers.
    buffers = (Role.REPACK, Role.CALL) if snapshot.contents.uses("omp") else _BUFFERS
    return not snapshot.contents.has_tensors and _gained_llvm(snapshot, start, *_CONTROL, *buffers)


def _gained_llvm(snapshot: Snapshot, start: Snapshot, *roles: Role) -> bool:
    """Whether it has more ops of the LLVM dialect than `start`, with one of `roles` if any is given."""
    return any(
        ops.dialect_of(name) == "llvm" and (not roles or ops.facts(name).role in roles)
        for name in snapshot.contents.ops - start.contents.ops
    )


def _finish(done: Compilation, output: Snapshot, timeout: float) -> None:
    done.form = Form(output)
    if finishing.needs_finishing(output):
        done.unfinished, done.finishing = output, finishing.DEFAULT.steps(output)
        finished = runner.run(output, done.finishing, timeout)
        if not isinstance(finished, PassFault):
            done.form = Form(finished)
        elif finished.rule is None:
            raise out_of_time(finished, timeout)
        else:
            done.declined = finished


def out_of_time(fault: PassFault, timeout: float) -> Unsupported:
    timed_out = fault.message != OUT_OF_MEMORY
    message = f"{fault} ({timeout:.3g} s); raise the limit with --timeout" if timed_out else str(fault)
    return Unsupported.of(
        Gap(GapKind.RESOURCES, message, pass_name=fault.element.name, pass_timed_out=timed_out)
    )


def _last_with_memrefs(done: Compilation, timeout: float) -> Snapshot:
    """The IR just before its allocations, or the functions and branches around them, were lowered."""

    allocations = ops.names(Role.ALLOCATION, where=lambda facts: facts.allocates is Storage.HEAP)

    def memory_ops(snapshot: Snapshot) -> tuple[int, int]:
        return sum(snapshot.contents.ops[name] for name in allocations), snapshot.contents.frees()

    kept = current = done.start
    for step in (inner for outer in done.steps for inner in outer.inner()):
        following = runner.run(current, [step], timeout)
        if isinstance(following, PassFault):
            raise Unsupported(f"run alone, {following}", own_gap_kind(following))
        is_begun = _gained_llvm(following, done.start)
        has_lost_buffers = is_lowering_to_llvm(following, done.start) and sum(memory_ops(following)) < sum(
            memory_ops(current)
        )
        if has_lost_buffers or _gained_llvm(following, done.start, *_CONTROL):
            break
        # Ops of the LLVM dialect tell the checker less, so a form with them is taken only if it has
        # allocations or frees that the earlier one lacks.
        if not is_begun or kept.contents.has_tensors or memory_ops(following) != memory_ops(kept):
            kept = following
        current = following
    done.notes.append(
        "the pipeline goes on to the LLVM dialect: its last memref form was analysed, and its own output ran"
    )
    return without_schedules(kept)
