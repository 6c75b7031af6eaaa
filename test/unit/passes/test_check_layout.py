import signal

import numpy as np
import pytest
from helpers.passes import apply, module_of, run_natively

from mlirguard.ir.bindings import run_passes
from mlirguard.support import worker
from mlirguard.support.errors import InputError


def guarded(type_):
    module = module_of(f"func.func @entry(%x: {type_}) {{ return }}")
    apply("check-layout", module)
    # The check must survive the passes that fold a descriptor's fields to its type's.
    run_passes(module, "inline,canonicalize,expand-strided-metadata,canonicalize")
    return module


def view(shape, strides):
    return np.lib.stride_tricks.as_strided(np.zeros(999, np.float32)[500:], shape, [4 * s for s in strides])


@pytest.mark.parametrize(
    ("type_", "right", "wrong", "passed"),
    [
        (
            "memref<2x3x4xf32>",
            view((2, 3, 4), (12, 4, 1)),
            view((2, 3, 4), (12, 1, 3)),
            "sizes [2, 3, 4], strides [12, 1, 3] and offset 0",
        ),
        ("memref<3x4xf32>", view((3, 4), (4, 1)), view((2, 4), (4, 1)), "sizes [2, 4]"),
        ("memref<4xf32>", view((4,), (1,)), (view((4,), (1,)), 120), "offset 120"),
        ("memref<4xf32>", view((4,), (1,)), view((4,), (-1,)), "strides [-1]"),
        ("memref<f32>", view((), ()), (view((), ()), 3), "sizes [], strides [] and offset 3"),
        ("memref<?x?xf32>", view((5, 7), (7, 1)), view((5, 7), (8, 1)), "strides [8, 1]"),
        ("memref<?x4xf32>", view((1, 4), (99, 1)), view((2, 4), (99, 1)), "strides [99, 1]"),
        ("memref<?x4xf32>", view((0, 4), (0, 0)), view((0, 5), (0, 0)), "sizes [0, 5]"),
        (
            "memref<2x4xf32, strided<[?, 1], offset: ?>>",
            (view((2, 4), (9, 1)), 5),
            view((2, 4), (9, 2)),
            "strides [9, 2]",
        ),
    ],
)
def test_the_entry_accepts_what_its_type_says_and_stops_at_the_rest(type_, right, wrong, passed):
    module = guarded(type_)
    assert len(run_natively(module, [[right]])) == 1
    with pytest.raises(worker.Stopped) as stopped:
        run_natively(module, [[wrong]])
    assert stopped.value.signal_number == signal.SIGABRT
    assert f"argument 0 of @entry must be a {type_}" in stopped.value.output
    assert passed in stopped.value.output.partition("but the caller passed")[2]


def test_a_second_run_and_a_type_that_admits_anything_add_nothing():
    module = module_of(
        "func.func @entry(%x: memref<4xf32>, %y: memref<?xf32, strided<[?], offset: ?>>) { return }"
    )
    apply("check-layout", module)
    text = str(module)
    apply("check-layout", module)
    assert str(module) == text
    assert text.count("call @mlirguard_check_") == 1


def test_a_layout_without_strides_gets_a_note():
    module = module_of("func.func @entry(%x: memref<8xf32, affine_map<(i) -> (i floordiv 2)>>) { return }")
    assert apply("check-layout", module).notes == [
        "mlirguard-check-layout does not check argument 0 of @entry: its layout has no strides"
    ]


def test_tensors_and_unknown_entries_are_refused():
    module = module_of("func.func @entry(%x: tensor<4xf32>) { return }")
    with pytest.raises(InputError, match="run the pass after bufferization"):
        apply("check-layout", module)
    with pytest.raises(InputError, match="no function 'main'"):
        apply("check-layout", module, entry="main")
