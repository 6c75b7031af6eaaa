"""Legal rewrites pass, and their nearest faulty twins fail."""

import ml_dtypes
import numpy as np
import pytest
from helpers.numerics import elementwise, judge, matmul

from mlirguard.compare import Tolerance
from mlirguard.compare.noise import resolution_if_as_close

HALVES = [(0, 256), (256, 256)]


def dense(dtype, positive=False):
    random = np.random.default_rng(0)
    arrays = [random.standard_normal(shape) for shape in ((8, 512), (512, 16))]
    return [(np.abs(array) if positive else array).astype(dtype) for array in arrays]


@pytest.mark.parametrize("element", ["bf16", "f16", "f32"])
@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({"parts": HALVES}, "pass"),
        ({"parts": [(start, 64) for start in range(448, -1, -64)]}, "pass"),
        ({"accumulator": "f64"}, "pass"),
        ({"parts": [(0, 511)]}, "fail"),
        ({"parts": [(0, 256), (257, 255)]}, "fail"),
        ({"parts": [(0, 257), (256, 256)]}, "fail"),
    ],
    ids=[
        "split",
        "tiled",
        "wide accumulator",
        "last term dropped",
        "middle term dropped",
        "term taken twice",
    ],
)
def test_long_sums(element, change, verdict):
    assert judge(matmul(element), matmul(element, **change)).verdict == verdict


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("change", [{"parts": HALVES}, {"accumulator": "f32"}])
def test_legal_orders_pass_on_dense_given_inputs(change, positive):
    outcome = judge(matmul(), matmul(**change), dense(ml_dtypes.bfloat16, positive))
    assert not outcome.findings
    assert positive or outcome.verdict == "pass"


def test_a_lost_half_fails_on_dense_given_inputs():
    assert judge(matmul(), matmul(parts=HALVES[:1]), dense(ml_dtypes.bfloat16)).verdict == "fail"


@pytest.mark.parametrize(("parts", "verdict"), [(HALVES, "pass"), ([(0, 511)], "fail"), ([(1, 511)], "fail")])
def test_a_long_sum_of_values_that_were_computed(parts, verdict):
    def after_tanh(text):
        return text.replace("%a[", "%t[").replace("%e =", "%t = math.tanh %a : tensor<8x512xbf16>\n%e =")

    assert judge(after_tanh(matmul()), after_tanh(matmul(parts=parts))).verdict == verdict


def test_each_rung_is_reached_only_when_it_is_needed():
    def rung(element, dtype, **change):
        return judge(matmul(element), matmul(element, **change), dense(dtype)).conclusion.metrics["rung"]

    assert rung("f32", np.float32) == 1
    assert rung("bf16", ml_dtypes.bfloat16) == 2
    assert rung("bf16", ml_dtypes.bfloat16, parts=HALVES) == 3


def constant(name, value):
    return f"%{name} = arith.constant dense<{value}> : $T\n"


def through(narrow):
    return f"%p = arith.mulf %x, %y : $T\n%n = arith.truncf %p : $T to tensor<${{S}}x{narrow}>\n%r = arith.extf %n : tensor<${{S}}x{narrow}> to $T"


def normalised(epsilon):
    return (
        constant("e", epsilon)
        + "%s = arith.mulf %x, %x : $T\n%t = arith.addf %s, %e : $T\n%u = math.rsqrt %t : $T\n%r = arith.mulf %x, %u : $T"
    )


MULTIPLY_ADD = "%p = arith.mulf %x, %y : $T\n%r = arith.addf %p, %x : $T"
BY_SEVEN = constant("c", 7.0) + "%r = arith.divf %x, %c : $T"
CHAIN = "%a = arith.mulf %x, %y : $T\n%b = arith.subf %a, %x : $T\n%c = math.tanh %b : $T\n%r = arith.addf %c, %y : $T"
CHAIN_IN_F32 = (
    "%p = arith.extf %x : $T to W\n%q = arith.extf %y : $T to W\n%a = arith.mulf %p, %q : W\n%b = arith.subf %a, %p : W\n"
    "%c = math.tanh %b : W\n%d = arith.addf %c, %q : W\n%r = arith.truncf %d : W to $T"
).replace("W", "tensor<${S}xf32>")
SELECT = "%c = arith.cmpf {}, %x, %y : $T\n%r = arith.select %c, %x, %y : tensor<${{S}}xi1>, $T"
REWRITES = {
    "fused multiply-add": ("f32", MULTIPLY_ADD, "%r = math.fma %x, %y, %x : $T", "pass"),
    "fused multiply-add in bf16": ("bf16", MULTIPLY_ADD, "%r = math.fma %x, %y, %x : $T", "pass"),
    "fused with the wrong addend": ("bf16", MULTIPLY_ADD, "%r = math.fma %x, %y, %y : $T", "fail"),
    "reciprocal": ("f32", BY_SEVEN, constant("c", 1 / 7) + "%r = arith.mulf %x, %c : $T", "pass"),
    "reciprocal in bf16": ("bf16", BY_SEVEN, constant("c", 1 / 7) + "%r = arith.mulf %x, %c : $T", "pass"),
    "reciprocal to four digits": ("f32", BY_SEVEN, constant("c", 0.14285) + "%r = arith.mulf %x, %c : $T", "fail"),
    "exp by exp2": ("f32", "%r = math.exp %x : $T", constant("c", 1.4426950408889634) + "%s = arith.mulf %x, %c : $T\n%r = math.exp2 %s : $T", "pass"),
    "chain kept in f32": ("bf16", CHAIN, CHAIN_IN_F32, "pass"),
    "chain with another function": ("bf16", CHAIN, CHAIN_IN_F32.replace("tanh", "erf"), "fail"),
    "rounding folded away": ("f32", through("bf16"), "%r = arith.mulf %x, %y : $T", "pass"),
    "f32 by way of bf16": ("f32", "%r = arith.mulf %x, %y : $T", through("bf16"), "fail"),
    "f32 by way of f16": ("f32", "%r = arith.mulf %x, %y : $T", through("f16"), "fail"),
    "f64 by way of f32": ("f64", "%r = arith.mulf %x, %y : $T", through("f32"), "fail"),
    "same epsilon": ("bf16", normalised("1.0e-5"), normalised("1.0e-5"), "pass"),
    "wrong epsilon": ("bf16", normalised("1.0e-5"), normalised("1.0e-6"), "fail"),
    "maximum commuted": ("f32", "%r = arith.maximumf %x, %y : $T", "%r = arith.maximumf %y, %x : $T", "pass"),
    "maximum that drops NaN": ("f32", "%r = arith.maximumf %x, %y : $T", "%r = arith.maxnumf %x, %y : $T", "fail"),
    "unordered for ordered": ("f32", SELECT.format("ogt"), SELECT.format("ugt"), "fail"),
    "x - x folded to zero": ("f32", "%r = arith.subf %x, %x : $T", constant("r", 0.0), "fail"),
    "negation from minus zero": ("f32", "%r = arith.negf %x : $T", constant("z", -0.0) + "%r = arith.subf %z, %x : $T", "pass"),
    "negation from zero": ("f32", "%r = arith.negf %x : $T", constant("z", 0.0) + "%r = arith.subf %z, %x : $T", "fail"),
    "negation from zero under nsz": ("f32", "%r = arith.negf %x fastmath<nsz> : $T", constant("z", 0.0) + "%r = arith.subf %z, %x : $T", "pass"),
    "unsigned for signed": ("i8", "%r = arith.maxsi %x, %y : $T", "%r = arith.maxui %x, %y : $T", "fail"),
}  # fmt: skip


@pytest.mark.parametrize("name", REWRITES)
def test_rewrites(name):
    element, source, compiled, verdict = REWRITES[name]
    assert judge(elementwise(source, element), elementwise(compiled, element)).verdict == verdict


@pytest.mark.parametrize(("predicate", "verdict"), [("ogt", "pass"), ("oge", "fail")])
def test_a_comparison_may_hang_on_rounding_but_not_on_its_predicate(predicate, verdict):
    def compared(body, predicate):
        text = body.replace("%r", "%v") + f"\n%r = arith.cmpf {predicate}, %v, %y : $T"
        return elementwise(text, "bf16", "64x64", "i1")

    outcome = judge(compared(MULTIPLY_ADD, "ogt"), compared("%r = math.fma %x, %y, %x : $T", predicate))
    assert outcome.verdict == verdict


@pytest.mark.parametrize("step", ["math.floor %s", "math.log %s", "arith.divf %one, %s"])
def test_jumps_and_poles_after_a_long_sum_excuse_rounding_but_no_fault(step):
    def followed(text):
        out = "tensor<8x16xbf16>"
        rest = f"%one = arith.constant dense<1.0> : {out}\n%t = {step.replace('%s', '%r')} : {out}\nreturn %t"
        return text.replace("return %r", rest)

    a, b = dense(ml_dtypes.bfloat16)
    inputs = [a, (b.astype(float) / 16).astype(b.dtype)]
    assert judge(followed(matmul()), followed(matmul(parts=HALVES)), inputs).verdict == "pass"
    assert judge(followed(matmul()), followed(matmul(parts=HALVES[:1])), inputs).verdict == "fail"


def test_a_result_that_is_all_rounding_noise_is_not_passed():
    phase = "%p = arith.mulf %x, %y : $T\n%r = math.sin %p : $T"
    large = np.linspace(1e5, 2e5, 128, dtype=np.float32).reshape(8, 16)
    outcome = judge(elementwise(phase), elementwise(constant("r", 0.0)), [large, large])
    assert outcome.verdict == "unknown"
    assert "too blunt" in outcome.conclusion.gaps[0].message


def test_the_users_tolerance_replaces_the_ladder():
    source, rounded = elementwise("%r = arith.mulf %x, %y : $T"), elementwise(through("bf16"))
    assert judge(source, rounded, tolerance=Tolerance(rtol=1e-2)).verdict == "pass"
    assert judge(source, rounded, tolerance=Tolerance(rtol=1e-4)).verdict == "fail"
    assert judge(source, rounded, tolerance=Tolerance(rtol=10)).verdict == "pass"
    assert "any difference" not in judge(source, rounded, tolerance=Tolerance(atol=1e9)).conclusion.summary


def test_exact_means_the_bits_of_the_written_order():
    exact = Tolerance(exact=True)
    assert judge(matmul("f32"), matmul("f32"), tolerance=exact).verdict == "pass"
    assert judge(matmul("f32"), matmul("f32", parts=HALVES), tolerance=exact).verdict == "fail"


def test_a_fixed_tolerance_is_an_assumption_and_a_measured_one_is_not():
    source = elementwise("%r = arith.mulf %x, %y : $T")
    assert judge(source, source).conclusion.assumptions == []
    assert judge(source, source, tolerance=Tolerance(exact=True)).conclusion.assumptions == []
    (assumption,) = judge(source, source, tolerance=Tolerance(rtol=0.25)).conclusion.assumptions
    assert "rtol 0.25, atol 0 " in assumption


@pytest.mark.parametrize(("scale", "spike", "is_close"), [(1.3, 0, True), (3, 0, False), (1, 0.01, False)])
def test_a_costly_result_may_err_about_as_the_reference_does(scale, spike, is_close):
    wide, ours, theirs = np.random.default_rng(0).standard_normal((3, 4096))
    got = wide + 1e-4 * scale * theirs + spike * (np.arange(4096) == 7)
    resolution = resolution_if_as_close(np.float32(got), np.float32(wide + 1e-4 * ours), wide)
    assert (resolution is not None) == is_close
    assert not is_close or 1e-4 < resolution < 1e-3
