"""`mlirguard opt` and `mlirguard run`: one step of a check on its own, in a worker like the whole."""

from __future__ import annotations

from dataclasses import replace

from mlirguard.driver import compiling, sources
from mlirguard.driver.evidence import Attempt
from mlirguard.driver.job import Job
from mlirguard.driver.supervision import Product, Watch
from mlirguard.pipeline import loading, runner
from mlirguard.pipeline.snapshot import PassFault
from mlirguard.results import Finding, Result, Rule, Stage, Verdict
from mlirguard.support.errors import Unsupported


def transform(watch: Watch, job: Job) -> list[Result]:
    options = job.options
    product = watch.result = Product(job.file, pipeline=options.pipeline)
    printed = []
    for piece in sources.read_pieces(job.file, options, job.content):
        for source in sources.read_sources(piece, options):
            with watch.step("pipeline"):
                pipeline = compiling.chosen_pipeline(source, options)
                steps = runner.steps_of(loading.load(pipeline or "none").elements, sources.tool_of(options))
                start = compiling.starting_point(source, steps) if steps else source.as_written
                output = runner.run(start, steps, watch.remaining())
            if isinstance(output, PassFault):
                return [_failed(product, compiling.finding_of(output, options))]
            product.notes += [*source.notes, *output.notes]
            printed.append(sources.printed(output, options))
    product.text, product.verdict = "\n// -----\n\n".join(printed), Verdict.PASS
    return [product]


def run_once(watch: Watch, job: Job, engine: str) -> list[Result]:
    from mlirguard.driver.stages.oracle import Oracle
    from mlirguard.driver.stages.source_faults import as_gap
    from mlirguard.inputs.data_files import encode_arrays
    from mlirguard.ir.evaluation import Arithmetic, UndefinedBehaviour

    options = replace(job.options, inputs=job.options.inputs or job.data_beside()[0])
    product = watch.result = Product(job.file)
    source = sources.read_one_source(job.file, options, job.content)
    with watch.step("pipeline"):
        entry = product.entry = sources.only_entry_of(source.linalg.module, job.file, options)
    oracle = Oracle(source.linalg.module, entry, options)
    try:
        with watch.step("reference"):
            trial = next(oracle.trials()) if oracle.chooses_inputs else None
            arguments = trial.arguments if trial else oracle.given or []
            if engine == "reference":
                evaluation = oracle.evaluate(arguments, Arithmetic())
                outputs, product.text = evaluation.outputs, evaluation.text
    except UndefinedBehaviour as undefined:
        if gap := as_gap(undefined):
            raise Unsupported.of(gap) from None
        return [
            _failed(
                product, Finding(Rule.UNDEFINED_SOURCE, Stage.COMPARE, str(undefined), undefined.location)
            )
        ]
    except Unsupported:
        if engine == "reference":
            raise
        trial, arguments = None, oracle.any_arguments()
    if engine == "jit":
        from mlirguard.driver.stages.engines import Jit
        from mlirguard.driver.stages.subject import Subject

        with watch.step("pipeline"):
            product.pipeline = compiling.chosen_pipeline(source, options)
            compilation = compiling.compile_source(source, product.pipeline, options, watch.remaining())
        if compilation.fault is not None:
            return [_failed(product, compiling.finding_of(compilation.fault, options))]
        assert compilation.form is not None
        program = Jit(Subject.of(source.linalg, entry, compilation.form, options, watch))
        run = program.run(Attempt(arguments, trial))
        if faults := [f for f in (*program.findings, *run.findings) if f.rule not in options.ignore]:
            return [_failed(product, *faults)]
        if run.gaps:
            raise Unsupported("; ".join(gap.message for gap in run.gaps), run.gaps[0].kind)
        outputs, product.text = run.outputs, run.text
    kept = [output for output in outputs if output.kind != "printed"]
    product.npz = encode_arrays([output.array for output in kept])
    product.outputs = [f"{o.kind} {o.index}: {o.array.dtype}{list(o.array.shape)}\n{o.array}" for o in kept]
    product.verdict = Verdict.PASS
    return [product]


def _failed(product: Product, *findings: Finding) -> Product:
    product.findings += findings
    product.verdict = Verdict.FAIL
    return product
