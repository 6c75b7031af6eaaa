"""Keeps the IR, inputs and outputs of a check, for `--artifacts`."""

from __future__ import annotations

import hashlib
import re
from pathlib import Path

from mlirguard.driver.compiling import Form
from mlirguard.driver.evidence import StageReport
from mlirguard.pipeline.snapshot import Snapshot
from mlirguard.results import Result
from mlirguard.support.errors import InputError
from mlirguard.support.files import write_whole


def keep_artifacts(
    root: str, result: Result, source: Snapshot, form: Form, reports: list[StageReport]
) -> None:
    """The data is that of the run that failed, or else of the last one."""
    identity = repr((str(Path(result.file).resolve()), result.chunk_line, result.entry, result.pipeline))
    label = re.sub(r"[^\w.-]", "_", f"{Path(result.file).stem}.{result.entry}")[:100]
    folder = Path(root, f"{label}.{hashlib.sha256(identity.encode(errors='replace')).hexdigest()[:8]}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{root}: cannot be written: {error.strerror}") from None
    kept: dict[str, str | bytes] = {
        "source.mlir": str(source.module),
        "compiled.mlir": str(form.buffers.module),
    }
    if form.lowered is not None:
        kept["lowered.mlir"] = str(form.lowered.module)
    for attempt, run in filter(None, (report.evidence.last_run for report in reports)):
        from mlirguard.inputs.data_files import encode_arrays

        kept["inputs.npz"] = encode_arrays(attempt.arguments)
        kept["jit.npz"] = encode_arrays([output.array for output in run.outputs])
        if attempt.trial is not None:
            kept["reference.npz"] = encode_arrays([output.array for output in attempt.trial.expected.outputs])
    for name, content in kept.items():
        write_whole(folder / name, content)
    result.notes.append(f"artifacts are in {folder}")
