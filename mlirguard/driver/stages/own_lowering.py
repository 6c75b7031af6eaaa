"""Keeps the faults of mlirguard's own lowering out of the findings.

We lower what a pipeline leaves with MLIR's stock passes, and some of those are wrong on rare values.
The formulas for complex functions lose digits on ordinary ones too.
"""

from __future__ import annotations

from mlirguard.driver.stages.bench import Bench
from mlirguard.ir.evaluation import Arithmetic, UndefinedBehaviour
from mlirguard.ir.symbols import functions
from mlirguard.model.trial import Trial
from mlirguard.reference import Reference
from mlirguard.support.errors import InputError, Unsupported

_NOTE = "on some values stock lowering is wrong, so the reference ran the output in its place"


def is_excused(bench: Bench, trial: Trial) -> bool:
    """Whether the pipeline's output, when interpreted, is right on inputs where its run was wrong."""
    subject = bench.subject
    # The reference passes no strides, so it cannot speak for a run that had them.
    if subject.interpreted or subject.options.arg_strides:
        return False
    form = subject.form.lowered or subject.form.buffers
    may_be_ours = trial.has_only_rare_values or form.contents.uses("complex")
    if not may_be_ours or subject.entry not in functions(form.module):
        return False
    try:
        with subject.watch.step("reference"):
            reference = Reference(form.module, subject.entry, subject.options.max_tensor_bytes)
            outputs = reference(trial.arguments, Arithmetic("written"), None, trial.circumstances).outputs
    except (Unsupported, UndefinedBehaviour, InputError):
        return False
    is_open = any(each.undefined is not None for each in outputs)
    if is_open or bench.oracle.new_comparator().compare(trial, outputs):
        return False
    notes = bench.comparison.evidence.notes
    notes += [_NOTE] * (_NOTE not in notes)
    return True
