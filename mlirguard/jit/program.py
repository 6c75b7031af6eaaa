"""A compiled entry, which can be run again and again with other inputs and layouts."""

from __future__ import annotations

import dataclasses
import signal
import time
from collections.abc import Sequence

import numpy as np

from mlirguard import ops, runtime
from mlirguard.ir import builder as b
from mlirguard.ir import structure
from mlirguard.ir.bindings import Module, Op, Value, context, ir
from mlirguard.ir.evaluation import USUAL, Circumstances, Output
from mlirguard.ir.locations import locate, name_of
from mlirguard.ir.symbols import Signature, argument_marks, functions, signature, symbols
from mlirguard.ir.types import Array, is_memref
from mlirguard.jit.calling import layouts, linking
from mlirguard.jit.calling.compiled import Compiled, Parameter
from mlirguard.jit.calling.invocation import Answer
from mlirguard.jit.calling.layouts import Variation
from mlirguard.jit.calling.runners import Request, Runner
from mlirguard.jit.calling.signature import find_convention
from mlirguard.jit.guards.sites import Site, Sites
from mlirguard.jit.lowering import prelowered, to_llvm
from mlirguard.jit.lowering.counting import BlockCounter
from mlirguard.jit.memrefs import Shape, shape_of_memref
from mlirguard.jit.records import JitOptions, Run
from mlirguard.model.trace import Trace
from mlirguard.ops import Role
from mlirguard.results import Finding, Gap, GapKind, Note, Rule, Stage
from mlirguard.support import worker
from mlirguard.support.errors import InputError

# Quickly compiled code gets this many milliseconds, plus twice what compiling it took.
_PATIENCE = 80
_OUTPUT_SHOWN = 400
_DAMAGING = {Rule.OUT_OF_BOUNDS, Rule.USE_AFTER_FREE, Rule.READ_ONLY_WRITE, Rule.LAYOUT}

_WARMING = """
func.func @warm(%a: memref<2x2xf32>) {
  %b = memref.alloc() : memref<2x2xf32>
  %flat = memref.collapse_shape %b [[0, 1]] : memref<2x2xf32> into memref<4xf32>
  linalg.copy ins(%a : memref<2x2xf32>) outs(%b : memref<2x2xf32>)
  linalg.exp ins(%flat : memref<4xf32>) outs(%flat : memref<4xf32>)
  memref.dealloc %b : memref<2x2xf32>
  return
}"""


def warm_up() -> None:
    """Pay for what the first compilation in a process sets up, so that its children need not."""
    module = ir.Module.parse(_WARMING, context())
    GuardedProgram(module, "warm", signature(functions(module)["warm"]))


class GuardedProgram:
    """`module` is bufferized, and `source` is the entry's signature before the pipeline.

    `lowered` is the user's own output in the LLVM dialect, and is then what runs. `source_module` settles
    which argument a dropped result was equal to, where the types alone do not.
    """

    def __init__(
        self,
        module: Module | None,
        entry: str,
        source: Signature,
        options: JitOptions = JitOptions(),  # noqa: B008
        lowered: Module | None = None,
        source_module: Module | None = None,
    ) -> None:
        runtime.library()
        self.assumptions: list[str] = []
        if lowered is not None:
            lowered, self.assumptions = prelowered.finish(lowered, entry)
        self._module, self._lowered, self._entry, self._options = module, lowered, entry, options
        self._convention = find_convention(source, module, lowered, entry, source_module)
        self._function = functions(module).get(entry) if module is not None else None
        # A pipeline may lose a mark, but the caller still goes by it.
        self._read_only = _read_only_arguments(self._function)
        self._read_only |= _read_only_arguments(functions(source_module)[entry] if source_module else None)
        self.counter = BlockCounter(module, entry) if module is not None and lowered is None else None
        self._libraries = linking.load_libraries(options)
        self.findings = self._check_given_strides()
        # CPU seconds in MLIR's own lowering passes and in LLVM.
        self.llvm_seconds = 0.0
        self.variations: list[Variation] = []
        # How its parallel code is checked.
        self.notes: list[str] = []
        self._runner = Runner(self._compile(eager=options.optimise))

    def run(
        self,
        arguments: Sequence[Array],
        result_shapes: Sequence[Sequence[int]] | None = None,
        variation: Variation | None = None,
        refill: bool = False,
        timeout: float | None = None,
        trace: Trace | None = None,
        circumstances: Circumstances = USUAL,
    ) -> Run:
        """Run in a child. With `refill`, fresh memory holds other bytes. vscale is 1 in any case."""
        if len(arguments) != len(self._convention.source.arguments):
            raise InputError(f"@{self._entry} takes {len(self._convention.source.arguments)} arguments")
        started = time.monotonic()
        arrays = [np.asarray(argument) for argument in arguments]
        request = Request(arrays, result_shapes, variation, refill, trace, circumstances=circumstances)
        try:
            return self._to_run(self._runner(request, timeout), arguments)
        except worker.Stopped as stopped:
            if stopped.signal_number != signal.SIGVTALRM or not self._runner.compiled.patience:
                return self._stopped_run(stopped)
        self._runner = Runner(self._compile(eager=True))
        left = None if timeout is None else max(timeout - (time.monotonic() - started), 0.1)
        return self.run(arguments, result_shapes, variation, refill, left, trace, circumstances)

    # ---- Compiling ----

    def _compile(self, eager: bool) -> Compiled:
        started, sites = time.process_time(), Sites()
        if self._lowered is None:
            assert self._module is not None and self.counter is not None
            lowered = to_llvm.lower(self._module, self._entry, sites, eager, self._options, self.counter)
        else:
            lowered = prelowered.prepare(self._lowered, self._module, self._entry, sites, eager)
        linking_started = time.process_time()
        executable = linking.link(lowered, self._entry, self._libraries)
        self.llvm_seconds += lowered.pass_seconds + time.process_time() - linking_started
        types = self._convention.compiled.arguments
        parameters = [self._parameter(position, sites) for position in range(len(types))]
        used = [type_ for type_, parameter in zip(types, parameters, strict=True) if parameter.is_used]
        self.variations = layouts.layout_variations(
            [shape_of_memref(t) for t in used if isinstance(t, ir.MemRefType)]
        )
        self.variations += [layouts.REVERSED] * lowered.has_reversible_loops
        self.assumptions = list(
            dict.fromkeys([*self.assumptions, *lowered.assumptions, *executable.assumptions])
        )
        self.notes = list(lowered.notes)
        opaque = lowered.opaque or executable.calls_libraries
        leaves_traces = (
            lowered.has_mutable_globals or self._libraries.shared or self._options.ignored & _DAMAGING
        )
        return Compiled(
            self._convention,
            parameters,
            sites.add(Site(self._return_op().name, self._return_op().location)),
            sites,
            executable,
            self._libraries,
            self._options,
            fenced=self._lowered is not None,
            opaque=opaque,
            is_repeatable=not (opaque or leaves_traces),
            patience=0 if eager else _PATIENCE + int(2000 * (time.process_time() - started)),
        )

    def _definition(self) -> Op:
        if self._function is not None:
            return self._function
        assert self._lowered is not None
        return symbols(self._lowered)[self._entry]

    def _return_op(self) -> Op:
        ends = [structure.terminator(block) for block in self._definition().regions[0].blocks]
        return next((end for end in ends if ops.role(end) is Role.RETURN), ends[-1])

    def _argument(self, position: int) -> Value | None:
        """None where only the lowered function has it."""
        arguments = structure.body(self._function).arguments if self._function is not None else ()
        return arguments[position] if position < len(arguments) else None

    def _parameter(self, position: int, sites: Sites) -> Parameter:
        argument = self._argument(position)
        location = self._definition().location if argument is None else argument.location
        site = sites.add(Site("argument", location, self._argument_label(position)))
        return Parameter(site, argument is None or b.is_used(argument), position in self._read_only)

    def _argument_label(self, position: int) -> str:
        if position >= len(self._convention.source.arguments):
            result = self._convention.results.index(("argument", position))
            return f"the out-parameter for result {result}"
        name = None if (argument := self._argument(position)) is None else name_of(argument)
        return f"argument {name or position}"

    def _check_given_strides(self) -> list[Finding]:
        findings, convention = [], self._convention
        for position, strides in sorted(self._options.arg_strides.items()):
            if not 0 <= position < len(convention.source.arguments):
                raise InputError(f"--arg-strides: @{self._entry} has no argument {position}")
            type_ = convention.compiled.arguments[position]
            if not is_memref(type_) or (type_.has_rank and type_.rank != len(strides)):
                raise InputError(f"--arg-strides: {list(strides)} do not fit argument {position}, a {type_}")
            if type_.has_rank and not layouts.admits(shape := shape_of_memref(type_), strides):
                findings.append(self._stride_finding(position, strides, shape))
        return [] if Rule.LAYOUT in self._options.ignored else findings

    def _stride_finding(self, position: int, strides: Sequence[int], shape: Shape) -> Finding:
        assumed = ", ".join("?" if stride is None else str(stride) for stride in shape.strides)
        message = (
            f"the caller passes {self._argument_label(position)} with strides {list(strides)}, "
            f"but the compiled signature assumes [{assumed}]: {self._convention.compiled.arguments[position]}"
        )
        place = None if (argument := self._argument(position)) is None else locate(argument)
        return Finding(Rule.LAYOUT, Stage.EXECUTE, message, place or locate(self._definition()))

    # ---- Answers ----

    def _to_run(self, answer: Answer, arguments: Sequence[Array]) -> Run:
        run = answer.run
        run.assumptions, run.notes = self.assumptions, self.notes
        if run.text.strip() and run.findings and run.findings[-1].rule is Rule.CRASH:
            last = run.findings[-1]
            note = Note(
                f"the last line that it printed: {run.text.strip().splitlines()[-1][-_OUTPUT_SHOWN:]}"
            )
            run.findings[-1] = dataclasses.replace(last, notes=(*last.notes, note))
        if answer.finished:
            place = locate(self._return_op())
            run.outputs = [
                Output("result", i, array, location=place, aliases=answer.aliases.get(i))
                for i, array in enumerate(answer.results)
            ]
            for position, type_ in enumerate(self._convention.source.arguments):
                if is_memref(type_):
                    array = answer.changed.get(position, np.asarray(arguments[position]))
                    run.outputs.append(Output("argument", position, array))
            run.outputs += answer.printed
        return run

    def _stopped_run(self, stopped: worker.Stopped) -> Run:
        if stopped.timed_out:
            message = "the compiled code ran out of time; raise it with --timeout"
        else:
            said = stopped.output.strip()[-_OUTPUT_SHOWN:]
            message = f"the compiled code {stopped}" + (f": {said}" if said else "")
        if stopped.ran_out:
            return Run(gaps=[stopped.gap(message)], text=stopped.output)
        if Rule.CRASH in self._options.ignored:
            return Run(gaps=[Gap(GapKind.IGNORED_FAULT, message)], text=stopped.output)
        finding = Finding(Rule.CRASH, Stage.EXECUTE, message, locate(self._definition()))
        return Run(findings=[finding], text=stopped.output)


def _read_only_arguments(function: Op | None) -> set[int]:
    marks = enumerate(argument_marks(function) if function is not None else ())
    return {
        n for n, own in marks if "bufferization.writable" in own and not own["bufferization.writable"].value
    }
