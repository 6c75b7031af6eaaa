"""A PyTorch model as a module in linalg, which can be shrunk."""

from __future__ import annotations

from dataclasses import replace

from mlirguard.driver.job import Job
from mlirguard.driver.options import Options
from mlirguard.driver.sources import Source
from mlirguard.driver.supervision import Product, Watch, supervised
from mlirguard.inputs.data_files import encode_arrays
from mlirguard.pipeline.snapshot import Snapshot
from mlirguard.results import Result
from mlirguard.support import files
from mlirguard.support.errors import InputError
from mlirguard.support.records import dataclass


@dataclass
class _Export(Product):
    options: Options | None = None


def exported_job(job: Job, examples: str) -> Job:
    """The model's example inputs go to the file `examples`, unless the user gave others."""

    def work(watch: Watch) -> list[Result]:
        from mlirguard.driver.pytorch import export_factory, with_examples

        exported = export_factory(watch, job.file)
        linalg = Source(Snapshot.of(exported.module), job.options.timeout).linalg.module
        options = replace(with_examples(job.options, exported), inputs=job.options.inputs or examples)
        return [_Export(job.file, text=str(linalg), npz=encode_arrays(exported.arguments), options=options)]

    (made,) = supervised(work, Result(job.file), job.options).results()
    if not isinstance(made, _Export) or made.options is None:
        raise InputError("; ".join(made.reasons))
    if job.options.inputs is None:
        files.write_whole(examples, made.npz)
    return Job(job.file, made.options, made.text.encode())
