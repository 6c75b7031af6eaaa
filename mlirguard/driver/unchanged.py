"""Passes that leave a function as it was have brought no fault into it, whatever ops it has."""

from __future__ import annotations

from mlirguard.driver.compiling import Compilation
from mlirguard.driver.evidence import Evidence, StageReport
from mlirguard.driver.stages.plan import planned_stages
from mlirguard.driver.stages.subject import Subject
from mlirguard.ir.bindings import context, walk
from mlirguard.ir.reading import foreign
from mlirguard.ir.symbols import functions
from mlirguard.model import modules
from mlirguard.pipeline.snapshot import Snapshot


def reports_if_unchanged(subject: Subject, compilation: Compilation) -> list[StageReport]:
    """Empty if there is something to check. Only for a check that keeps to new faults."""
    output = compilation.unfinished or subject.form.buffers
    if compilation.changed_nothing:
        summary = "the output is the input"
    elif subject.form.lowered is None and _is_same_function(subject.source, output, subject.entry):
        summary = "in upstream ops, and without the attributes that are ignored, the output is the input"
    else:
        return []
    evidence = Evidence(summary, proof=summary, is_proved=True)
    return [StageReport(stage, evidence=evidence) for stage in planned_stages(subject.options)]


def _is_same_function(source: Snapshot, output: Snapshot, entry: str) -> bool:
    if entry not in functions(output.module):
        return False
    before, after = (modules.only_entry(each.module, entry) for each in (source, output))
    held = modules.contents(before)
    # What an op of the user's does may hang on any attribute, and on the rest of the module.
    if held != modules.contents(after) or not all(map(context().is_registered_operation, held.ops)):
        return False
    for op in (*walk(before.operation), *walk(after.operation)):
        # A constant's value may be huge, and is never to be ignored.
        for name in [name for name in op.attributes if not name.endswith("value")]:
            if foreign.is_foreign(str(op.attributes[name])):
                del op.attributes[name]
    texts = (
        each.operation.get_asm(print_generic_op_form=True, assume_verified=True) for each in (before, after)
    )
    return next(texts) == next(texts)
