"""Runs the pipeline under test, and finds the form of its output that is judged."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from mlirguard.driver.options import Options
from mlirguard.driver.sources import Source, front_end_steps, read_one_source, tool_of
from mlirguard.ir.bindings import children
from mlirguard.model import modules
from mlirguard.pipeline import loading, runner
from mlirguard.pipeline.runner import Step
from mlirguard.pipeline.snapshot import PassFault, Snapshot
from mlirguard.results import Finding, GapKind, Rule
from mlirguard.support.errors import Unsupported

# Ops that show that functions, branches or buffers have begun to leave for the LLVM dialect.
_LLVM_CONTROL = ("llvm.return", "llvm.br", "llvm.cond_br", "llvm.switch")
_LLVM_BUFFERS = ("llvm.insertvalue", "llvm.extractvalue", "llvm.getelementptr", "llvm.call")


class Form(NamedTuple):
    """IR to judge: `buffers` statically, and `lowered`, where there is one, by running it."""

    buffers: Snapshot
    lowered: Snapshot | None = None


@dataclass
class Compilation:
    """What ran on `start`. Exactly one of `form` and `fault` is set, once it has ended."""

    start: Snapshot
    steps: list[Step] = field(default_factory=list)
    form: Form | None = None
    fault: PassFault | None = None
    notes: list[str] = field(default_factory=list)


class CannotFinish(Unsupported):
    """Passes that the user did not ask for declined the module, which is no fault of anyone's."""


def chosen_pipeline(source: Source, options: Options) -> str | None:
    if options.against or options.pipeline:
        return options.pipeline
    if isinstance(text := source.as_written.tool_text, str) and (
        recorded := loading.reproducer_pipeline(text)
    ):
        return recorded
    return "default" if needs_buffers(source.linalg, options) else "none"


def needs_buffers(snapshot: Snapshot, options: Options) -> bool:
    return snapshot.contents.has_tensors and not snapshot.contents.frees(options.free_op)


def compile_source(source: Source, pipeline: str | None, options: Options, timeout: float) -> Compilation:
    if options.against:
        other = read_one_source(options.against, options)
        done = Compilation(
            without_schedules(other.linalg), notes=[f"the compiled form is {options.against}", *other.notes]
        )
    else:
        assert pipeline is not None
        steps = runner.steps_of(loading.load(pipeline).elements, tool_of(options))
        done = Compilation(starting_point(source, steps), steps)
        if (
            done.start.contents.ops["transform.named_sequence"]
            < source.as_written.contents.ops["transform.named_sequence"]
        ):
            done.notes.append(
                "the embedded schedule was not applied; `--pipeline transform-interpreter` applies it"
            )
    output = runner.run(done.start, done.steps, timeout)
    if isinstance(output, PassFault):
        if options.pipeline is None and pipeline == "default":
            _require_blameworthy(output)
        done.fault = output
    elif is_lowering_to_llvm(output, done.start):
        done.form = Form(_last_with_memrefs(done, options, timeout), output)
    else:
        _finish(done, without_schedules(output), options, timeout)
    return done


def finding_of(fault: PassFault, options: Options) -> Finding:
    """Raises Unsupported for a pass that ran out of time, or whose fault is ignored."""
    if fault.rule is None:
        raise Unsupported(
            f"{fault} ({options.timeout:g} s); raise the limit with --timeout", GapKind.RESOURCES
        )
    if fault.rule in options.ignore:
        raise Unsupported(str(fault), GapKind.IGNORED_FAULT)
    return fault.finding()


def starting_point(source: Source, steps: list[Step]) -> Snapshot:
    """The source as written if the pipeline lowers its dialects itself, and else in linalg."""
    lowers = any(dialect in step.element.name for step in steps for dialect in source.front_ends)
    start = source.as_written if lowers else source.linalg
    interprets = any("transform" in step.element.name and not step.element.libraries for step in steps)
    return start if interprets else without_schedules(start)


def without_schedules(snapshot: Snapshot) -> Snapshot:
    if not any(map(modules.is_schedule, children(snapshot.module.body))):
        return snapshot
    module = snapshot.copy()
    modules.drop_schedules(module)
    return snapshot.with_module(module)


def is_lowering_to_llvm(snapshot: Snapshot, start: Snapshot) -> bool:
    now, before = snapshot.contents.ops, start.contents.ops
    return not snapshot.contents.has_tensors and any(
        now[op] > before[op] for op in (*_LLVM_CONTROL, *_LLVM_BUFFERS)
    )


def finishing_steps(snapshot: Snapshot, options: Options) -> list[Step]:
    steps = front_end_steps(snapshot)
    if steps or needs_buffers(snapshot, options):
        steps += runner.steps_of(loading.load("default").elements)
    return steps


def _finish(done: Compilation, output: Snapshot, options: Options, timeout: float) -> None:
    steps = finishing_steps(output, options)
    if steps:
        done.notes.append("the output held tensors and no frees, so `default` finished it")
        done.steps += steps
    finished = runner.run(output, steps, timeout)
    if isinstance(finished, PassFault):
        _require_blameworthy(finished)
        done.fault = finished
    else:
        done.form = Form(finished)


def _require_blameworthy(fault: PassFault) -> None:
    if fault.rule == Rule.PASS_FAILED:
        raise CannotFinish(f"the `default` pipeline cannot compile this module: {fault}", GapKind.OWN_STEP)


def _last_with_memrefs(done: Compilation, options: Options, timeout: float) -> Snapshot:
    """The IR just before its allocations, or the functions and branches around them, were lowered."""

    def memory_ops(snapshot: Snapshot) -> tuple[int, int]:
        return snapshot.contents.ops["memref.alloc"], snapshot.contents.frees(options.free_op)

    start = done.start.contents.ops
    kept = current = done.start
    for step in (inner for outer in done.steps for inner in outer.inner()):
        following = runner.run(current, [step], timeout)
        if isinstance(following, PassFault):
            raise Unsupported(f"run alone, {following}")
        is_begun = any(op.startswith("llvm.") for op in following.contents.ops - start)
        has_lost_buffers = is_lowering_to_llvm(following, done.start) and sum(memory_ops(following)) < sum(
            memory_ops(current)
        )
        if has_lost_buffers or any(following.contents.ops[op] > start[op] for op in _LLVM_CONTROL):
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
