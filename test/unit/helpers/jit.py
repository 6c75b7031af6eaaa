"""Compiles small modules for the JIT's tests."""

import shutil
import subprocess

import numpy as np
import pytest

from mlirguard.ir.bindings import clone, run_passes
from mlirguard.ir.reading.parsing import parse
from mlirguard.ir.symbols import functions, signature
from mlirguard.ir.types import dtype_of, is_float, shape_of
from mlirguard.jit import GuardedProgram, JitOptions

BUFFERIZE = (
    "one-shot-bufferize{bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map}"
)
TO_LLVM = "convert-linalg-to-loops,expand-strided-metadata,lower-affine,convert-scf-to-cf,convert-vector-to-scf,convert-scf-to-cf,convert-vector-to-llvm,convert-to-llvm,reconcile-unrealized-casts"


def source_signature(module):
    return signature(functions(module)["f"])


def program(text, passes=None, lowering=None, **options):
    """`@f` after `passes`. With `lowering`, what that makes of it is run instead."""
    source = parse(text, "test.mlir")
    module, lowered = clone(source), None
    if passes:
        run_passes(module, passes)
    if lowering:
        run_passes(lowered := clone(module), lowering)
    return GuardedProgram(module, "f", source_signature(source), JitOptions(**options), lowered, source)


def run(text, *arguments, **options):
    return program(text, **options).run([as_array(argument) for argument in arguments], timeout=60)


def as_array(argument):
    return np.asarray(argument, np.float32 if type(argument) is float else None)


def values(done):
    assert not done.findings and not done.gaps, (done.findings, done.gaps)
    return [output.array for output in done.outputs]


def finding(done, rule):
    assert [str(found.rule) for found in done.findings] == [rule], (done.findings, done.gaps)
    return done.findings[0]


def floats(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def random_arguments(text, dynamic_size=5):
    generator = np.random.default_rng(0)
    arguments = []
    for type_ in source_signature(parse(text)).arguments:
        shape, dtype = [dynamic_size if size is None else size for size in shape_of(type_)], dtype_of(type_)
        if dtype.kind == "c":
            drawn = generator.standard_normal(shape) + 1j * generator.standard_normal(shape)
        elif is_float(dtype):
            drawn = generator.standard_normal(shape)
        else:
            drawn = generator.integers(0 if dtype.kind == "b" else 1, 2 if dtype.kind == "b" else 4, shape)
        arguments.append(np.asarray(drawn).astype(dtype))
    return arguments


def assert_same_bits(ours, theirs):
    """Any NaN equals any other."""
    assert [(a.dtype, a.shape) for a in ours] == [(a.dtype, a.shape) for a in theirs]
    for got, wanted in zip(ours, theirs, strict=True):
        with np.errstate(invalid="ignore"):
            numbers = wanted == wanted
            assert np.array_equal(got == got, numbers)
        assert got[numbers].tobytes() == wanted[numbers].tobytes()


def c_library(folder, source):
    if shutil.which("cc") is None:
        pytest.skip("needs a C compiler")
    path = folder / "library.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", path, "-x", "c", "-"], input=source, text=True, check=True
    )
    return str(path)
