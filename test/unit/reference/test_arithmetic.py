"""Wide and jittered arithmetic."""

import tracemalloc

import numpy as np
import pytest
from helpers.reference import result

SEEDS = range(12)


def binary(op, t="f32"):
    v = f"tensor<?x{t}>"
    return f"func.func @f(%a: {v}, %b: {v}) -> {v} {{ %r = {op} : {v}\n return %r : {v} }}"


def moves(text, *arguments, **mode):
    """For each element, its largest move over the seeds, in units in the last place of f32."""
    plain = result(text, *arguments, **mode)
    runs = np.array([result(text, *arguments, jitter=seed, **mode) for seed in SEEDS])
    with np.errstate(invalid="ignore"):
        distance = np.where(runs == plain, 0, abs(runs - plain) / np.spacing(abs(plain).astype(np.float32)))
    return distance.max(axis=0).round().tolist()


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize(
    ("op", "a", "b", "wanted"),
    [
        ("arith.addf %a, %b", [1.5, 1.1, np.inf], [0.25, 1e-3, 1], [0, 1, 0]),
        ("arith.mulf %a, %b", [3, 1.1, 0], [0.5, 1.1, 1.1], [0, 1, 0]),
        ("arith.divf %a, %b", [1.1, 9, 0], [4, 3, 3], [0, 1, 0]),
        ("math.sqrt %a", [9, 3, 0], [0] * 3, [0, 1, 0]),
        ("arith.maximumf %a, %b", [1.1, 2.2, 3.3], [2] * 3, [0, 0, 0]),
    ],
)
def test_only_results_that_could_round_otherwise_move(op, a, b, wanted, wide):
    assert moves(binary(op), a, b, wide=wide) == wanted


def test_a_library_function_moves_with_its_argument():
    at_zero, small, large = moves(binary("math.exp %a"), [0, 0.1, 50], [0] * 3)
    assert (at_zero, small <= 2, large > 20) == (0, True, True)


def test_a_seed_decides_the_moves():
    runs = [
        result(binary("math.log %a"), np.arange(2, 40), np.zeros(38), jitter=seed).tolist()
        for seed in (1, 1, 2)
    ]
    assert runs[0] == runs[1] != runs[2]


def test_wide_arithmetic_never_rounds_to_the_source_type():
    wide = result(binary("arith.addf %a, %b", "bf16"), [256], [1], wide=True)
    assert (wide.dtype, wide.tolist()) == (np.float64, [257])
    assert result(binary("arith.addf %a, %b", "bf16"), [256], [1]).tolist() == [256]


SUMS = {
    "contraction": "linalg.matvec ins(%a, %ones : tensor<200x?xT>, tensor<?xT>) outs(%z : tensor<200xT>) -> tensor<200xT>",
    "reduction": "linalg.reduce {arith.addf} ins(%a : tensor<200x?xT>) outs(%z : tensor<200xT>) dimensions = [1]",
}


def row_sums(kind, t):
    return f"""func.func @f(%a: tensor<200x?xT>, %ones: tensor<?xT>) -> tensor<200xT> {{
      %z = arith.constant dense<0.0> : tensor<200xT>
      %r = {SUMS[kind]}
      return %r : tensor<200xT> }}""".replace("xT>", f"x{t}>")


@pytest.mark.parametrize("kind", SUMS)
def test_a_sum_that_is_exact_in_any_order_stays(kind):
    terms = np.random.default_rng(0).integers(-1, 2, (200, 1024))
    assert result(row_sums(kind, "bf16"), terms, np.ones(1024), jitter=1).tolist() == terms.sum(1).tolist()


@pytest.mark.parametrize("kind", SUMS)
@pytest.mark.parametrize(("t", "mean"), [("bf16", 0), ("f32", 0), ("f32", 3), ("bf16", 3)])
def test_a_long_sum_moves_about_as_far_as_its_rounding(kind, t, mean):
    text, arguments = (
        row_sums(kind, t),
        (np.random.default_rng(0).normal(mean, size=(200, 1024)), np.ones(1024)),
    )
    rounding = result(text, *arguments, order="written").astype(float) - result(text, *arguments, wide=True)
    move = result(text, *arguments, jitter=1).astype(float) - result(text, *arguments).astype(float)
    assert 0.7 < np.linalg.norm(move) / np.linalg.norm(rounding) < 3


def test_the_scale_multiplies_moves_but_exact_results_stay():
    text = binary("arith.mulf %a, %b")
    exact, inexact = moves(text, [3, 1.1], [0.5, 1.1], jitter_scale=4.0)
    assert exact == 0 and 3 <= inexact <= 5


def test_an_op_on_large_tensors_needs_little_more_than_its_result():
    a = np.linspace(0, 2, 1 << 21, dtype=np.float32)
    three = np.broadcast_to(np.float32(3), a.shape)
    tracemalloc.start()
    try:
        cubes = result(binary("math.powf %a, %b"), a, three)
        assert tracemalloc.get_traced_memory()[1] < 1.5 * a.nbytes
    finally:
        tracemalloc.stop()
    np.testing.assert_allclose(cubes, a**3, rtol=1e-6)
