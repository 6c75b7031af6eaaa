"""Runs passes of the MLIR that comes with mlirguard, and Python passes, in a child process."""

from __future__ import annotations

import enum
import re
import signal
import time
from collections.abc import Sequence
from dataclasses import replace

from mlirguard.frontends.tm_tensor import lower_tm_tensor
from mlirguard.ir.bindings import Module, PassManager, context, from_bytes, ir, load_torch_dialects, to_bytes
from mlirguard.ir.locations import with_user_names
from mlirguard.ir.reading.parsing import diagnostics_of
from mlirguard.pipeline import syntax
from mlirguard.pipeline.loading import named_pipelines
from mlirguard.pipeline.own_ops import as_calls
from mlirguard.pipeline.snapshot import (
    FAILS_VERIFIER,
    OUT_OF_MEMORY,
    OUT_OF_TIME,
    UNREADABLE,
    PassFault,
    Snapshot,
)
from mlirguard.pipeline.syntax import Element
from mlirguard.plugins import PassRun, PythonPass, find_pass
from mlirguard.results import Note, Rule
from mlirguard.support import worker
from mlirguard.support.errors import InputError

_USUAL_ANCHOR = "func.func"
# What passes may allocate: this much, and so many times the module's bytecode.
_MEMORY, _MEMORY_PER_BYTE = 4 << 30, 64


class _Phase(enum.Enum):
    PARSING = enum.auto()
    RUNNING = enum.auto()
    READING_BACK = enum.auto()


def run(start: Snapshot, elements: Sequence[Element], timeout: float) -> Snapshot | PassFault:
    """Raises InputError for an element that cannot be parsed."""
    try:
        return worker.run(lambda: _run(start, elements), timeout)
    except worker.Stopped as stopped:
        phase, element = stopped.progress[-1] if stopped.progress else (_Phase.RUNNING, elements[0])
        if stopped.timed_out:
            return PassFault(element, None, OUT_OF_TIME)
        if is_starved(stopped.signal_number, stopped.output):
            return PassFault(element, None, OUT_OF_MEMORY)
        said = last_words(stopped.output)
        if phase == _Phase.PARSING:
            raise InputError(f"MLIR aborts on parsing '{element.text}': {said}") from None
        notes = (Note(said),) if said else ()
        if phase == _Phase.READING_BACK:
            return PassFault(element, Rule.INVALID_IR, UNREADABLE, notes)
        return PassFault(element, Rule.PASS_CRASH, f"crashed: it {stopped}", notes)


def run_here(module: Module, elements: Sequence[Element]) -> PassFault | None:
    """In place, and with no child to take a crash or a hang: for a caller that is expendable itself."""
    for element in elements:
        if function := find_pass(element.name):
            fault = _run_python(element, function, module, PassRun())
        else:
            fault = _run_native(element, _manager(element), module)
        if fault:
            return fault
    return None


def expand(element: Element) -> list[Element]:
    """The passes inside a registered pipeline; a plain pass gives itself."""
    if find_pass(element.name) or element.libraries:
        return [element]
    return syntax.parse(str(_manager(element)))


def is_starved(signal_number: int | None, output: str) -> bool:
    """Whether a process died for want of memory. The kernel ends such a one with SIGKILL."""
    return signal_number == signal.SIGKILL or bool(
        re.search("LLVM ERROR: out of memory|std::bad_alloc", output)
    )


def last_words(output: str) -> str:
    """The line of a crashed process's output that best says why."""
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    telling = [line for line in lines if re.search(r"Assertion|LLVM ERROR|UNREACHABLE|error", line)]
    rest = [line for line in lines if not re.match(r"#?\d+[ .]|PLEASE submit|Stack dump", line)]
    return with_user_names((telling or rest[-1:] or [""])[0][:300])


def _run(start: Snapshot, elements: Sequence[Element]) -> Snapshot | PassFault:
    worker.limit_memory(_MEMORY + _MEMORY_PER_BYTE * len(start.bytecode))
    steps = []
    for element in elements:
        worker.report_progress((_Phase.PARSING, element))
        steps.append(find_pass(element.name) or _manager(element))
    # This process is a fork, so the module is its own to change.
    module = start.module
    said = PassRun(notes=list(start.notes), metrics=dict(start.metrics))
    timings = dict(start.timings)
    for element, step in zip(elements, steps, strict=True):
        began = time.process_time()
        worker.report_progress((_Phase.RUNNING, element))
        if element.name == "one-shot-bufferize":
            lower_tm_tensor(module)
        try:
            if isinstance(step, PassManager):
                with as_calls(module, element.name):
                    fault = _run_native(element, step, module)
            else:
                fault = _run_python(element, step, module, said)
        except MemoryError:
            fault = PassFault(element, None, OUT_OF_MEMORY)
        if fault:
            return fault
        timings[element.name] = timings.get(element.name, 0) + time.process_time() - began
    worker.report_progress((_Phase.READING_BACK, elements[-1]))
    try:
        # The verifier does not look into types and attributes, but the reader does.
        from_bytes(bytecode := to_bytes(module))
    except ir.MLIRError as error:
        notes = tuple(Note(note.message) for note in diagnostics_of(error))
        return PassFault(elements[-1], Rule.INVALID_IR, UNREADABLE, notes)
    return Snapshot(bytecode, None, said.notes, said.metrics, timings)


def _run_native(element: Element, manager: PassManager, module: Module) -> PassFault | None:
    manager.enable_verifier(element.is_strict)
    try:
        manager.run(module.operation)
    except ir.MLIRError as error:
        notes = diagnostics_of(error)
        if notes and "unable to schedule pass" in notes[0].message and not element.anchors:
            nested = replace(element, anchors=(_USUAL_ANCHOR,))
            return _run_native(nested, _manager(nested), module)
        # The manager verifies after each pass that succeeds. A pass that gives up may leave invalid IR
        # too, but then the verifier has not spoken.
        invalid = _verify(element, module)
        if invalid and any(note in notes for note in invalid.diagnostics):
            return invalid
        return PassFault(element, Rule.PASS_FAILED, "reported failure", notes)
    return None if element.is_strict else _verify(element, module)


def _verify(element: Element, module: Module) -> PassFault | None:
    try:
        module.operation.verify()
    except ir.MLIRError as error:
        return PassFault(element, Rule.INVALID_IR, FAILS_VERIFIER, diagnostics_of(error))
    return None


def _run_python(element: Element, function: PythonPass, module: Module, said: PassRun) -> PassFault | None:
    run = PassRun(element.option_values(), said.notes)
    try:
        with context(), module.operation.location:
            function(module, run)
    except (InputError, MemoryError):
        raise
    except Exception as error:
        if function.__module__.startswith("mlirguard."):
            # A fault of ours says nothing about the user's module or pipeline.
            raise worker.InternalError(worker.describe_bug(error)) from None
        if isinstance(error, ModuleNotFoundError | FileNotFoundError):
            # The set-up is broken, which no baseline may record as the pass's fault.
            raise InputError(f"the pass {element.name} cannot run: {worker.describe_bug(error)}") from None
        return PassFault(element, Rule.PASS_FAILED, "reported failure", (Note(worker.describe_bug(error)),))
    said.metrics.update(run.metrics)
    return _verify(element, module)


def _manager(element: Element) -> PassManager:
    if re.search(r"torch|stablehlo|chlo|tm-tensor|refback", element.name):
        load_torch_dialects()
    try:
        return PassManager.parse(syntax.as_text([element]), context())
    except ValueError as error:
        message = str(error)
    if (anchor := re.search(r"restricted to '([\w.]+)'", message)) and not element.anchors:
        return _manager(replace(element, anchors=(anchor[1],)))
    if "does not refer to a registered pass" in message:
        import difflib

        near = difflib.get_close_matches(element.name, named_pipelines(), 1)
        hint = f"did you mean '{near[0]}'?" if near else "for a pass of your own, use --opt or --load"
        raise InputError(f"unknown pass '{element.name}'; {hint}")
    raise InputError(f"cannot parse '{element.text}': {message.splitlines()[0].split('>: ')[-1]}")
