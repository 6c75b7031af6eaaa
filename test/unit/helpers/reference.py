"""Runs a module's @f on the reference, and on the JIT to compare with."""

import numpy as np
import pytest

from mlirguard.frontends.tm_tensor import lower_tm_tensor
from mlirguard.ir.bindings import clone, run_passes
from mlirguard.ir.evaluation import Arithmetic, UndefinedBehaviour
from mlirguard.ir.locations import locate
from mlirguard.ir.reading.parsing import parse
from mlirguard.ir.symbols import functions, signature
from mlirguard.ir.types import dtype_of
from mlirguard.jit import GuardedProgram, JitOptions
from mlirguard.reference import Reference
from mlirguard.reference.listening import Listener
from mlirguard.results import Pool, Rule

BUFFERIZE = "one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops function-boundary-type-conversion=identity-layout-map}"


def conformed(module, arguments):
    types = signature(functions(module)["f"]).arguments
    return [
        np.asarray(value).astype(dtype_of(type_), copy=False)
        for value, type_ in zip(arguments, types, strict=True)
    ]


def evaluate(text, *arguments, fast=True, listener=None, **arithmetic):
    module = parse(text, "m.mlir")
    return Reference(module, "f", fast=fast)(conformed(module, arguments), Arithmetic(**arithmetic), listener)


def result(text, *arguments, **arithmetic):
    """The first output, which must be wholly defined."""
    output = evaluate(text, *arguments, **arithmetic).outputs[0]
    assert output.undefined is None
    return output.array


def open_elements(text, *arguments, **arithmetic):
    """Which elements of the first output are undefined, as nested lists of 0 and 1."""
    output = evaluate(text, *arguments, **arithmetic).outputs[0]
    mask = np.zeros(output.array.shape) if output.undefined is None else output.undefined
    return mask.astype(int).tolist()


def fault(text, *arguments):
    with pytest.raises(UndefinedBehaviour) as raised:
        evaluate(text, *arguments)
    return raised.value


def hear(text, *arguments, fast=True):
    """The outputs, and the accesses one by one: (line of the op, effect, buffer, element, iterations)."""
    accesses = []

    def on_access(access):
        start = locate(access.op.op).line, access.effect.name, access.buffer.address
        for place in np.ndindex(access.elements.shape):
            inside = tuple(tuple(int(index[place]) for index in one.indices) for one in access.iterations)
            accesses.append((*start, int(access.elements[place]), inside))

    listener = Listener(on_access=on_access)
    return evaluate(text, *arguments, fast=fast, listener=listener, order="written").outputs, accesses


def assert_fast_paths_change_nothing(text, *arguments):
    """Neither the outputs, to the bit, nor the accesses that a listener hears."""
    arguments = arguments or random_arguments(text)
    (wanted, plain), (heard, fast) = (hear(text, *arguments, fast=fast) for fast in (False, True))
    assert set(fast) == set(plain)
    for outputs in (heard, evaluate(text, *arguments, order="written").outputs):
        for one, other in zip(wanted, outputs, strict=True):
            assert np.array_equal(one.undefined, other.undefined)
            assert not differing(one, other.array).any(), (one.kind, one.index, one.array, other.array)


def random_arguments(text, seed=0):
    """Fractions for floats, small numbers for integers. All shapes must be static."""
    random = np.random.default_rng(seed)
    module, arguments = parse(text), []
    for type_ in signature(functions(module)["f"]).arguments:
        shape, dtype = getattr(type_, "shape", ()), dtype_of(type_)
        low = 0 if dtype.kind == "b" else -100
        values = (
            random.integers(low, 2 if dtype.kind == "b" else 100, shape)
            if dtype.kind in "biu"
            else random.normal(size=shape)
        )
        arguments.append(np.asarray(values).astype(dtype))
    return arguments


def compiled_outputs(text, *arguments):
    source = parse(text, "m.mlir")
    module = clone(source)
    if "tensor<" in text:
        lower_tm_tensor(module)
        run_passes(module, f"func.func(convert-elementwise-to-linalg),{BUFFERIZE}")
    options = JitOptions(pool=Pool.NONE, ignored=frozenset({Rule.LEAK}))
    program = GuardedProgram(module, "f", signature(functions(source)["f"]), options, source_module=source)
    run = program.run(conformed(source, arguments), timeout=60)
    assert (run.findings, run.gaps) == ([], []), run
    return run.outputs


def differing(wanted, got, ulps=0):
    """Where `got` is not the defined elements of the Output `wanted`, to the bit or within `ulps`."""
    a, b = wanted.array, got
    assert (a.shape, a.dtype) == (b.shape, b.dtype)
    if a.dtype.kind == "c":
        tolerance = ulps * np.finfo(a.dtype).eps
        same = np.isclose(a, b, tolerance, tolerance, equal_nan=True)
    elif a.dtype.kind in "biu":
        same = a == b
    else:
        x, y = (np.array(v).view(f"i{a.itemsize}").astype(object) for v in (a, b))
        same = (abs(x - y) <= ulps) | (np.isnan(a) & np.isnan(b))
    return ~np.asarray(same, bool) & (True if wanted.undefined is None else ~wanted.undefined)


def assert_same_as_jit(text, *arguments):
    """In written order, the reference gives what the compiled code gives, and defines all of it."""
    arguments = arguments or random_arguments(text)
    wanted = evaluate(text, *arguments, order="written").outputs
    got = compiled_outputs(text, *arguments)
    assert all(output.undefined is None for output in wanted)
    assert _printed(wanted) == _printed(got)
    wanted, got = ([output for output in outputs if output.kind != "printed"] for outputs in (wanted, got))
    assert wanted
    for one, other in zip(wanted, got, strict=True):
        assert not differing(one, other.array).any(), (one.kind, one.index, one.array, other.array)


def _printed(outputs):
    """The engines may cut the stream of printed numbers differently."""
    return [
        number for output in outputs if output.kind == "printed" for number in output.array.ravel().tolist()
    ]
