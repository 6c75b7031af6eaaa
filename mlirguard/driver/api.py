"""The Python interface: what `mlirguard check` does, as functions."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias, TypedDict

from typing_extensions import Unpack

from mlirguard.driver.batch import available_cores, run_jobs
from mlirguard.driver.job import Job
from mlirguard.driver.options import options_from_values
from mlirguard.driver.supervision import Watch, supervised
from mlirguard.driver.warming import warm_up
from mlirguard.results import Report, Result
from mlirguard.support.errors import InputError

Path: TypeAlias = str | os.PathLike[str]


class CheckOptions(TypedDict, total=False):
    """Each is the flag of the same name: `static_only=True` is `--static-only`."""

    pipeline: Path
    against: Path
    dumps: bool
    opt: Path
    opt_arg: Sequence[str]
    load: Sequence[Path]
    entry: str
    split_input_file: bool
    inputs: Path | Sequence[Any]
    expect: Path | Sequence[Any]
    reference: str
    seed: int
    shape: Mapping[int, Sequence[int]]
    range: Mapping[int, tuple[float, float]]
    skip_inputs: Iterable[str]
    may_alias: bool
    arg_strides: Mapping[int, Sequence[int]]
    rtol: float
    atol: float
    exact: bool
    prove: bool
    pool: str
    alloc_op: Sequence[str]
    free_op: Sequence[str]
    allocator: Sequence[str]
    shared_lib: Sequence[Path]
    runtime_lib: Path
    alloc_fn: str
    free_fn: str
    static_only: bool
    keep_going: bool
    ignore: Iterable[str]
    artifacts: Path
    timeout: float
    max_file_bytes: int
    max_nesting: int
    max_tensor_bytes: int
    max_stack_bytes: int


def check(*files: Path, jobs: int | None = None, **options: Unpack[CheckOptions]) -> Report:
    """Check files. A wrong option raises InputError; a bad file gives a result with the verdict `error`."""
    chosen = options_from_values(options)
    if jobs is not None and not (isinstance(jobs, int) and jobs >= 0):
        raise InputError(f"'jobs' must be a number of workers, or None for all cores, not {jobs!r:.40}")
    return _report([Job(os.fspath(file), chosen) for file in files], jobs or available_cores())


def check_text(text: str, name: str = "<string>", **options: Unpack[CheckOptions]) -> Report:
    """Check a module given as text. Findings name the file `name`."""
    return _report([Job(name, options_from_values(options), text.encode(errors="surrogateescape"))], 1)


def check_torch(
    model: Any,
    args: Sequence[Any] | Mapping[str, Any] = (),
    dynamic_shapes: Any = None,
    *,
    kwargs: Mapping[str, Any] | None = None,
    **options: Unpack[CheckOptions],
) -> Report:
    """Export a `torch.nn.Module` on example arguments, check it, and also compare it with eager."""
    chosen = options_from_values(options)
    with contextlib.suppress(InputError):
        # Without PyTorch, the worker says so in its result.
        _warm_up_export()

    def work(watch: Watch) -> list[Result]:
        from mlirguard.driver.pytorch import check_export
        from mlirguard.frontends.pytorch import export

        with watch.step("export"):
            exported = export(model, args, dynamic_shapes, kwargs)
        return check_export(watch, exported, chosen)

    return Report(supervised(work, Result(f"<{type(model).__name__}>"), chosen).results())


@functools.cache
def _warm_up_export() -> None:
    from mlirguard.frontends import pytorch

    warm_up()
    pytorch.warm_up()


def _report(jobs: list[Job], workers: int) -> Report:
    # A program that checks once will check again.
    warm_up()
    found = dict(run_jobs(jobs, workers))
    return Report([result for position in sorted(found) for result in found[position]])
