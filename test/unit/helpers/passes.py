"""Runs the shipped passes, and runs their output natively with nothing but stock MLIR and a C pool."""

import ctypes
import functools
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from torch_mlir.execution_engine import ExecutionEngine

from mlirguard import lifetimes as analysis
from mlirguard.ir.bindings import clone, context, ir, run_passes
from mlirguard.ir.reading.parsing import parse
from mlirguard.ir.symbols import functions, signature
from mlirguard.plugins import PassRun, find_pass
from mlirguard.support import worker

BUFFERIZE = (
    "one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops "
    "function-boundary-type-conversion=identity-layout-map}"
)
UPSTREAM = f"{BUFFERIZE},buffer-deallocation-pipeline"
POOL_OPTIONS = {"alloc-fn": "stack_alloc", "free-fn": "stack_free"}
_LOWERING = (
    "bufferization-lower-deallocations,"
    "convert-bufferization-to-memref,convert-linalg-to-loops,expand-realloc,scf-forall-to-for,"
    "expand-strided-metadata,lower-affine,convert-scf-to-cf,convert-to-llvm,reconcile-unrealized-casts"
)


def module_of(text, passes=""):
    module = parse(text, "m.mlir")
    if passes:
        run_passes(module, passes)
    return module


def apply(name, module, **options):
    run = PassRun(options)
    find_pass(f"mlirguard-{name}")(module, run)
    module.operation.verify()
    return run


def broken_rules(module):
    """What the static checker finds, having followed everything."""
    report = analysis.analyze(module, "entry")
    assert report.gaps == []
    return {str(finding.rule) for finding in report.findings}


@functools.cache
def pool_library():
    """The folder lives as long as the cache holds it."""
    folder = tempfile.TemporaryDirectory()
    library = str(Path(folder.name, "libstack_pool.so"))
    source = Path(__file__).parents[1] / "passes" / "stack_pool.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    return library, folder


def run_natively(module, calls):
    """For each list of arguments: @entry's results, then its buffers' final contents. Raises worker.Stopped."""
    library = pool_library()[0]
    return worker.run(lambda: _run(clone(module), calls, library), 60)


def run_on_pool(module, calls):
    pooled = clone(module)
    apply("to-pool", pooled, **POOL_OPTIONS)
    return run_natively(pooled, calls)


def assert_repairs(module, calls, marks=0):
    """The repair must give a provable program that computes the same on a real stack, and then rest."""
    wanted = run_natively(module, calls)
    run = apply("lifo", module)
    text = str(module)
    assert text.count("mlirguard.heap") == marks, run.notes
    assert broken_rules(module) == set()
    np.testing.assert_equal(run_on_pool(module, calls), wanted)
    assert apply("lifo", module).metrics["frees_moved"] == 0
    assert str(module) == text
    return run


def _run(module, calls, library):
    entry = functions(module)["entry"]
    entry.attributes["llvm.emit_c_interface"] = ir.UnitAttr.get(context())
    ranks = [result.rank for result in signature(entry).results]
    run_passes(module, _LOWERING)
    engine = ExecutionEngine(module, opt_level=0, shared_libs=[library])
    outcomes = [_call(engine, ranks, arguments) for arguments in calls]
    assert ctypes.c_int.in_dll(ctypes.CDLL(library), "depth").value == 0, "the pool is not empty"
    return outcomes


def _call(engine, ranks, arguments):
    """Results are memrefs of f32. An array keeps its strides; a pair is an array and an offset to claim."""
    returned = (ctypes.c_int64 * sum(3 + 2 * rank for rank in ranks))()
    pointers = [ctypes.pointer(ctypes.pointer(returned))] if ranks else []
    buffers = []
    for argument in arguments:
        if isinstance(argument, bool | int):
            pointers.append(ctypes.pointer(ctypes.c_int64(argument)))
            continue
        array, offset = argument if isinstance(argument, tuple) else (argument, 0)
        buffers.append(array.copy() if array.base is None else array)
        start = buffers[-1].ctypes.data - offset * array.itemsize
        words = [start, start, offset, *array.shape, *(stride // array.itemsize for stride in array.strides)]
        pointers.append(ctypes.pointer(ctypes.pointer((ctypes.c_int64 * len(words))(*words))))
    engine.invoke("entry", *pointers)
    words, results = list(returned), []
    for rank in ranks:
        (_, aligned, offset, *layout), words = words[: 3 + 2 * rank], words[3 + 2 * rank :]
        first = np.ctypeslib.as_array(ctypes.cast(aligned + 4 * offset, ctypes.POINTER(ctypes.c_float)), [1])
        results.append(
            np.lib.stride_tricks.as_strided(first, layout[:rank], [4 * s for s in layout[rank:]]).copy()
        )
    return results + buffers
