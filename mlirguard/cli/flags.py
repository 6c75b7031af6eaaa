"""The flags that commands share, in groups to pick from. Most fill in `Options`."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, TypeVar

import click

from mlirguard.driver.job import Job
from mlirguard.driver.options import Options
from mlirguard.results import InputKind, Pool, Rule
from mlirguard.support import files

F = TypeVar("F", bound=Callable[..., Any])
_DEFAULT = Options()


def _per_argument(number: Callable[[str], Any], count: int | None = None) -> Callable[..., dict[int, Any]]:
    def parse(_: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[int, Any]:
        parsed = {}
        for value in values:
            position, has_list, items = value.partition("=")
            try:
                numbers = tuple(map(number, re.split(r"[,x:]", items))) if items else ()
                if not has_list or count not in (None, len(numbers)):
                    raise ValueError
                parsed[int(position)] = numbers
            except ValueError:
                raise click.BadParameter(f"'{value}' is not of the form {param.metavar}") from None
        return parsed

    return parse


def _shard(_: click.Context, __: click.Parameter, value: str | None) -> tuple[int, int] | None:
    if value is None:
        return None
    found = re.fullmatch(r"(\d+)/(\d+)", value)
    if found is None or not 1 <= int(found[1]) <= int(found[2]):
        raise click.BadParameter(f"'{value}' is not of the form I/N, with I from 1 to N")
    return int(found[1]), int(found[2])


def group(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def add(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return add


option = click.option

tool = group(
    option("--opt", metavar="TOOL", help="Run the pipeline in this mlir-opt-like program."),
    option(
        "--opt-arg", metavar="ARG", multiple=True, help="An argument for that program, such as a plug-in."
    ),
    option(
        "--load",
        metavar="FILE.py",
        multiple=True,
        help="A Python file that defines passes or describes ops; or iree or graph-compiler, which ship.",
    ),
    option(
        "--allocator",
        metavar="ALLOC,FREE",
        multiple=True,
        help="A stack-like pool of its own, by its two ops. Then memref.alloc is the ordinary heap.",
    ),
)
pipeline = group(
    option(
        "--pipeline",
        "-p",
        metavar="P",
        help="A name (upstream, default, strided, none, fused, tiled, vectorized, parallel, openmp, gpu),"
        " a file, mlir-opt's textual pipeline, or its flags.",
    ),
    tool,
)
entry = option(
    "--entry", metavar="NAME", help="The function to check. [default: each public one that no other calls]"
)
skip_inputs = option(
    "--skip-inputs",
    type=click.Choice([kind.value for kind in InputKind]),
    metavar="KIND",
    multiple=True,
    help="Leave out a kind of generated input, such as special or extreme.",
)
generated_inputs = group(
    option("--seed", type=int, default=_DEFAULT.seed, metavar="N", help="Seed for generated inputs."),
    option(
        "--shape",
        metavar="N=D,D,...",
        multiple=True,
        callback=_per_argument(int),
        help="The sizes of argument N, counted from 0.",
    ),
    option(
        "--range",
        metavar="N=LOW,HIGH",
        multiple=True,
        callback=_per_argument(float, 2),
        help="The range of argument N's generated values.",
    ),
    skip_inputs,
    option("--may-alias", is_flag=True, help="The caller may pass memrefs that are the same or overlap."),
    option(
        "--arg-strides",
        metavar="N=S,S,...",
        multiple=True,
        callback=_per_argument(int),
        help="The strides, in elements, that the real caller passes for argument N.",
    ),
)
inputs = group(
    option("--inputs", metavar="X.npz", help="The arguments, in order, in place of generated ones."),
    generated_inputs,
    option("--reference", metavar="FILE.py:F", help="A NumPy function to use in place of the interpreter."),
)
comparison = group(
    option("--rtol", type=float, metavar="R", help="Override the comparison with a relative tolerance."),
    option("--atol", type=float, metavar="A", help="Override the comparison with an absolute tolerance."),
    option("--exact", is_flag=True, help="Demand equal bits."),
    option(
        "--prove", is_flag=True, help="Demand a proof of equal values; without one the verdict is unknown."
    ),
)
runtime = group(
    option(
        "--pool",
        type=click.Choice([pool.value for pool in Pool]),
        default=_DEFAULT.pool.value,
        show_default=True,
        help="lifo demands frees in stack order; strict also forbids the heap; none allows any order.",
    ),
    option(
        "--ignore",
        type=click.Choice([rule.value for rule in Rule]),
        metavar="RULE",
        multiple=True,
        help="Do not report this rule.",
    ),
    option("--alloc-op", metavar="OP", multiple=True, help="An op of your own that allocates."),
    option("--free-op", metavar="OP", multiple=True, help="An op of your own that frees."),
    option("--shared-lib", metavar="LIB", multiple=True, help="A library that defines external functions."),
    option("--runtime-lib", metavar="LIB", help="Run on the pool in this library."),
    option("--alloc-fn", metavar="NAME", help="That pool's `void *NAME(size_t)`."),
    option("--free-fn", metavar="NAME", help="That pool's `void NAME(void *)`."),
)
stages = group(
    option("--static-only", is_flag=True, help="Prove, and run none of the module's code."),
    option("--keep-going", is_flag=True, help="Run the code even after a static finding."),
)
jobs = option(
    "-j",
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Files to check at once. [default: all cores]",
)
workers = group(
    option(
        "--shard",
        metavar="I/N",
        callback=_shard,
        help="Run the I-th of N parts; `merge` joins their JSON reports.",
    ),
    option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
    option("-j", "--jobs", type=click.IntRange(min=1), metavar="N", help="Workers. [default: all cores]"),
)
limits = group(
    option(
        "--timeout",
        type=float,
        default=_DEFAULT.timeout,
        show_default=True,
        metavar="S",
        help="Seconds for each module.",
    ),
    option(
        "--max-file-bytes",
        metavar="SIZE",
        default=f"{_DEFAULT.max_file_bytes >> 30}G",
        show_default=True,
        help="The largest file to read.",
    ),
    option(
        "--max-nesting",
        type=int,
        default=_DEFAULT.max_nesting,
        show_default=True,
        metavar="N",
        help="The deepest nesting of brackets to read.",
    ),
    option(
        "--max-tensor-bytes",
        metavar="SIZE",
        default=f"{_DEFAULT.max_tensor_bytes >> 30}G",
        show_default=True,
        help="The most data to make for a run.",
    ),
    option(
        "--max-stack-bytes",
        metavar="SIZE",
        default=f"{_DEFAULT.max_stack_bytes >> 20}M",
        show_default=True,
        help="The stack that the compiled code will have.",
    ),
)


def job_for(file: str, options: Options) -> Job:
    if file != "-":
        return Job(file, options)
    return Job("<stdin>", options, files.read_bytes("-", options.max_file_bytes, "--max-file-bytes"))


def files_read(job: Job) -> list[str | None]:
    """What an output must not overwrite."""
    return [*job.own_files(), job.options.pipeline]
