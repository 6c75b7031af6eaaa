"""Where MLIR's own folds and patterns are wrong, the JIT's lowering is still right."""

import ml_dtypes
import numpy as np
import pytest
from helpers.jit import program, run, values

from mlirguard.results import GapKind
from mlirguard.support.errors import Unsupported

LOWEST = -(1 << 63)
# The second stands for a pipeline that has begun to lower, and leaves the rest to us.
FORMS = pytest.mark.parametrize("lowering", [None, "symbol-dce"])


def function(arguments, result, body):
    return f"func.func @f({arguments}) -> {result} {{\n{body}\nreturn %r : {result} }}"


@FORMS
@pytest.mark.parametrize("beside", ["", "affine.for %i = 0 to 2 {}", "%v = vector.step : vector<2xindex>"])
def test_a_logarithm_does_not_cancel_an_exponential(beside, lowering):
    body = beside + "%e = complex.exp %z : complex<f32>\n%r = complex.log %e : complex<f32>"
    text = function("%z: complex<f32>", "complex<f32>", body)
    assert values(run(text, np.complex64(5j), lowering=lowering))[0].imag == pytest.approx(5 - 2 * np.pi)
    assert values(run(text, np.complex64(5j), passes="canonicalize"))[0].imag == 5


def test_a_difference_does_not_cancel_a_sum():
    body = "%s = complex.add %a, %b : complex<f32>\n%r = complex.sub %s, %b : complex<f32>"
    text = function("%a: complex<f32>, %b: complex<f32>", "complex<f32>", body)
    assert values(run(text, np.complex64(1), np.complex64(1e20))) == [0]


@pytest.mark.parametrize(
    ("kind", "type_", "lanes", "wanted"),
    [
        ("maximumf", "f32", [-3, -2, 7], -2),
        ("maximumf", "bf16", [-np.inf, -np.inf, 7], -np.inf),
        ("maximumf", "f8E4M3FN", [-3, -2, 7], -2),
        ("minimumf", "f32", [np.inf, np.inf, 1], np.inf),
        ("maxnumf", "f32", [-3, -2, 7], -2),
        ("minnumf", "f16", [3, 2, 1], 2),
        ("mul", "f32", [3, 2, np.nan], 6),
        ("maxsi", "i8", [-128, -128, 7], -128),
        ("minui", "i8", [-1, -2, 7], -2),
        ("and", "i32", [6, 3, 0], 2),
    ],
)
def test_masked_lanes_do_not_count(kind, type_, lanes, wanted):
    body = f"""%m = vector.constant_mask [2] : vector<3xi1>
    %r = vector.mask %m {{ vector.reduction <{kind}>, %v : vector<3x{type_}> into {type_} }} : vector<3xi1> -> {type_}"""
    text = function(f"%v: vector<3x{type_}>", type_, body)
    for lowering in [None] + ["convert-func-to-llvm"] * (type_ == "f32"):
        assert values(run(text, lanes, lowering=lowering)) == [wanted]


@pytest.mark.parametrize(("vector", "lanes"), [("vector<1xbf16>", [1.5]), ("vector<bf16>", 1.5)])
def test_a_reduction_of_one_small_float(vector, lanes):
    body = f"%r = vector.reduction <add>, %v, %start : {vector} into bf16"
    assert values(run(function(f"%v: {vector}, %start: bf16", "bf16", body), lanes, 2.0)) == [3.5]


@pytest.mark.parametrize(
    "op",
    [
        "arith.ceildivsi %a, %five : index",
        "index.ceildivs %a, %five",
        "affine.apply affine_map<()[s] -> (s ceildiv 5)>()[%a]",
        "affine.min affine_map<(d)[s] -> (d ceildiv s, 9)>(%a)[%five]",
    ],
)
@FORMS
def test_rounding_up_the_lowest_index(op, lowering):
    compiled = program(function("%a: index, %five: index", "index", f"%r = {op}"), lowering=lowering)
    for a in (LOWEST, -6, -5, 0, 1, 10):
        assert values(compiled.run([np.asarray(a), np.asarray(5)])) == [-(-a // 5)]


def test_rounding_up_in_a_condition():
    body = """%r = affine.if affine_set<()[s] : (s ceildiv 5 >= 0)>()[%a] -> i1 {
      %yes = arith.constant true
      affine.yield %yes : i1 } else { %no = arith.constant false
      affine.yield %no : i1 }"""
    compiled = program(function("%a: index", "i1", body))
    assert [values(compiled.run([np.asarray(a)]))[0] for a in (LOWEST, -5, -4)] == [False, False, True]


def test_a_maximum_beside_a_rounded_division_orders_the_zeros():
    body = "%q = arith.floordivsi %n, %n : i64\nvector.print %q : i64\n%r = arith.maximumf %a, %b : f32"
    compiled = program(function("%a: f32, %b: f32, %n: i64", "f32", body))
    for zeros in ([0.0, -0.0], [-0.0, 0.0]):
        assert not np.signbit(values(compiled.run([*np.float32(zeros), np.asarray(1)]))[0])


@pytest.mark.parametrize(
    ("type_", "dtype"),
    [
        ("f32", np.float32),
        ("f16", np.float16),
        ("bf16", ml_dtypes.bfloat16),
        ("f8E5M2", ml_dtypes.float8_e5m2),
    ],
)
def test_rounding_modes(type_, dtype):
    limits = ml_dtypes.finfo(dtype)
    step, top, tiny, inf = float(limits.eps), float(limits.max), float(limits.smallest_subnormal), np.inf
    inputs = np.array([1 + step / 2, -1 - step / 4, 2 * top, -2 * top, tiny / 4, inf, 1.5])
    wanted = {
        "to_nearest_even": [1, -1, inf, -inf, 0, inf, 1.5],
        "to_nearest_away": [1 + step, -1, inf, -inf, 0, inf, 1.5],
        "upward": [1 + step, -1, inf, -top, tiny, inf, 1.5],
        "downward": [1, -1 - step, top, -inf, 0, inf, 1.5],
        "toward_zero": [1, -1, top, -top, 0, inf, 1.5],
    }
    narrow = f"vector<7x{type_}>"
    lines = [f"%{mode} = arith.truncf %x {mode} : vector<7xf64> to {narrow}" for mode in wanted]
    types = ", ".join([narrow] * len(wanted))
    text = f"func.func @f(%x: vector<7xf64>) -> ({types}) {{ {' '.join(lines)} return %{', %'.join(wanted)} : {types} }}"
    assert [array.astype(float).tolist() for array in values(run(text, inputs))] == list(wanted.values())


def test_a_sum_with_a_rounding_mode_is_a_gap():
    with pytest.raises(Unsupported, match="rounding mode") as raised:
        program(function("%a: f32", "f32", "%r = arith.addf %a, %a upward : f32"))
    assert raised.value.gap.op == "arith.addf"


def test_scaling():
    text = function("%x: f8E4M3FN, %s: f32", "f32", "%r = arith.scaling_extf %x, %s : f8E4M3FN, f32 to f32")
    assert values(run(text, 3.0, 7.5)) == [12] and np.isnan(values(run(text, 3.0, np.inf))[0])
    body = "%r = arith.scaling_truncf %x, %s toward_zero : f32, f8E8M0FNU to f8E4M3FN"
    assert values(run(function("%x: f32, %s: f8E8M0FNU", "f8E4M3FN", body), 15.9, 8.0)) == [1.875]


@pytest.mark.parametrize(
    ("factor", "total"), [("i8", "f32"), ("i32", "f32"), ("f16", "bf16"), ("f64", "f32")]
)
def test_a_contraction_of_another_type(factor, total):
    maps = "[affine_map<(k) -> (k)>, affine_map<(k) -> (k)>, affine_map<(k) -> ()>]"
    vector = f"vector<2x{factor}>"
    body = f'%r = vector.contract {{indexing_maps = {maps}, iterator_types = ["reduction"]}} %a, %b, %c : {vector}, {vector} into {total}'
    assert values(
        run(function(f"%a: {vector}, %b: {vector}, %c: {total}", total, body), [-2, 3], [4, 5], 1)
    ) == [8]


def test_a_named_op_on_complex_numbers_beside_a_complex_op():
    matrix = "memref<2x2xcomplex<f32>>"
    text = f"""func.func @f(%a: {matrix}, %c: {matrix}) {{
      %zero = complex.constant [0.0 : f32, 0.0 : f32] : complex<f32>
      linalg.fill ins(%zero : complex<f32>) outs(%c : {matrix})
      linalg.matmul ins(%a, %a : {matrix}, {matrix}) outs(%c : {matrix})
      return }}"""
    a = np.complex64([[1, 2j], [3, 1 - 1j]])
    assert np.array_equal(values(run(text, a, a))[1], a @ a)


def test_what_our_lowering_leaves_is_our_gap_and_what_theirs_leaves_is_not():
    text = function(
        "%x: f32", "f32", "%n = arith.truncf %x : f32 to f8E5M2\n%r = arith.extf %n : f8E5M2 to f32"
    )
    assert values(run(text, 1.3)) == [1.25]
    with pytest.raises(Unsupported) as theirs:
        program(text, lowering="convert-arith-to-llvm,convert-func-to-llvm,reconcile-unrealized-casts")
    with pytest.raises(Unsupported) as ours:
        program(function("%x: f32", "i8", "%r = builtin.unrealized_conversion_cast %x : f32 to i8"))
    assert (theirs.value.gap.kind, ours.value.gap.kind) == (GapKind.UNSUPPORTED, GapKind.OWN_STEP)


def test_the_body_of_an_atomic_update_runs():
    body = """%old = memref.generic_atomic_rmw %m[] : memref<i8> {
      ^bb0(%now: i8):
        %masked = arith.andi %now, %x : i8
        %new = arith.addi %masked, %x : i8
        memref.atomic_yield %new : i8
      }
      %r = memref.load %m[] : memref<i8>"""
    text = function("%m: memref<i8>, %x: i8", "i8", body)
    assert values(run(text, np.array(6, np.int8), np.int8(3)))[0] == 5
