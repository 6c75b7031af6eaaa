"""The programs in programs/ go through whole dialects. The JIT must give the same bits."""

from pathlib import Path

import numpy as np
import pytest
from helpers.reference import (
    assert_fast_paths_change_nothing,
    assert_same_as_jit,
    compiled_outputs,
    evaluate,
    random_arguments,
    result,
)

PROGRAMS = sorted((Path(__file__).parent / "programs").glob("*.mlir"))


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_program_matches_the_jit(path):
    assert_same_as_jit(path.read_text())


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_program_keeps_its_meaning_in_wide_and_jittered_arithmetic(path):
    text = path.read_text()
    arguments = random_arguments(text)
    untouched = [argument.copy() for argument in arguments]
    runs = [evaluate(text, *arguments, **mode).outputs for mode in ({}, {"wide": True}, {"jitter": 3})]
    for plain, wide, moved in zip(*runs, strict=True):
        assert wide.array.dtype == (np.float64 if plain.array.dtype == np.float32 else plain.array.dtype)
        np.testing.assert_allclose(wide.array, plain.array, atol=1e-5)
        np.testing.assert_allclose(moved.array, plain.array, atol=1e-5)
    assert all(np.array_equal(a, b) for a, b in zip(arguments, untouched, strict=True))


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_program_is_the_same_without_the_fast_paths(path):
    assert_fast_paths_change_nothing(path.read_text())


def test_attention_is_close_to_its_lowering():
    text = """func.func @f(%q: tensor<2x3x4xf32>, %k: tensor<2x5x4xf32>, %v: tensor<2x5x6xf32>, %mask: tensor<2x3x5xi1>) -> tensor<2x3x6xf32> {
      %zeros = arith.constant dense<0.0> : tensor<2x3x6xf32>
      %r = tm_tensor.attention ins(%q, %k, %v, %mask : tensor<2x3x4xf32>, tensor<2x5x4xf32>, tensor<2x5x6xf32>, tensor<2x3x5xi1>)
          outs(%zeros : tensor<2x3x6xf32>) -> tensor<2x3x6xf32>
      return %r : tensor<2x3x6xf32> }"""
    arguments = random_arguments(text)
    arguments[3][0, 1] = False
    assert_fast_paths_change_nothing(text, *arguments)
    np.testing.assert_allclose(
        result(text, *arguments), compiled_outputs(text, *arguments)[0].array, atol=1e-5
    )
