"""`mlirguard explain`: an entry's lifetimes before and after the repair."""

from __future__ import annotations

from dataclasses import field

from mlirguard.driver.job import Job
from mlirguard.driver.supervision import Product, Watch
from mlirguard.flow.timeline import Panel
from mlirguard.results import GapKind, Result, Verdict
from mlirguard.support.errors import Unsupported
from mlirguard.support.records import dataclass

_REPAIR = "mlirguard-lifo"


@dataclass
class Explanation(Product):
    panels: list[Panel] = field(default_factory=list)


def explain(watch: Watch, job: Job) -> list[Result]:
    # Here, so that the process that only prints the answer loads no MLIR.
    from mlirguard.driver import compiling, finishing, sources
    from mlirguard.flow.layout_in_time import timeline
    from mlirguard.ir.symbols import functions
    from mlirguard.pipeline import runner, syntax
    from mlirguard.pipeline.snapshot import PassFault

    options = job.options
    product = watch.result = Explanation(job.file)
    source = sources.read_one_source(job.file, options, job.content)
    with watch.step("pipeline"):
        entry = product.entry = sources.only_entry_of(source.linalg.module, job.file, options)
        product.pipeline = compiling.chosen_pipeline(source, options)
        compiled = compiling.compile_source(source, product.pipeline, options, watch.remaining())
        if compiled.declined:
            raise Unsupported(f"`default` cannot finish the output: {compiled.declined}", GapKind.OWN_STEP)
        steps = [*compiled.steps, *compiled.finishing]
        names = [step.element.name for step in steps]
        output = compiled.fault if compiled.form is None else compiled.form.buffers
        assert output is not None
        before = after = output
        if not isinstance(output, PassFault):
            if _REPAIR in names:
                start, skipped = (
                    (compiled.unfinished, len(compiled.steps)) if compiled.unfinished else (compiled.start, 0)
                )
                before = runner.run(start, steps[skipped : names.index(_REPAIR, skipped)], watch.remaining())
            else:
                after = runner.run(output, runner.steps_of(syntax.parse(_REPAIR)), watch.remaining())
    suffix = "" if _REPAIR in names else f" (if {_REPAIR} were added)"
    for title, snapshot in (("before repair", before), (f"after repair{suffix}", after)):
        if isinstance(snapshot, PassFault):
            product.findings.append(compiling.finding_of(snapshot, options))
            product.verdict = Verdict.FAIL
            return [product]
        if snapshot is before and _REPAIR in names and not compiled.unfinished:
            snapshot = compiled.for_engines(snapshot)
        if entry not in functions(snapshot.module):
            raise Unsupported(f"the pipeline's output has no func.func @{entry} whose buffers could be shown")
        product.panels.append(Panel(title, timeline(snapshot.module, entry)))
        product.notes = [*source.notes, *compiled.notes, *snapshot.notes]
    product.notes += [finishing.DEFAULT.note] * bool(compiled.finishing)
    product.verdict = Verdict.PASS
    return [product]
