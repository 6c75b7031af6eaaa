"""The values that arguments get."""

import itertools
import tracemalloc

import numpy as np
import pytest
from helpers.numerics import column, elementwise, matmul, trials_of

from mlirguard.inputs import generate_arguments
from mlirguard.ir.evaluation import Arithmetic, UndefinedBehaviour
from mlirguard.ir.reading.parsing import parse
from mlirguard.reference import Reference
from mlirguard.support.errors import InputError, Unsupported

ADD = elementwise("%r = arith.addf %x, %y : $T")
KINDS = {"exact", "fractional", "special"}


def kinds(trials):
    return {kind for trial in trials for kind in trial.kinds}


def finite_share(trial):
    return np.isfinite(trial.expected.outputs[0].array.astype(float)).mean()


@pytest.mark.parametrize("size", ["1", "3", "8x16"])
@pytest.mark.parametrize("element", ["f32", "bf16"])
def test_every_kind_of_float_is_met(element, size):
    trials = trials_of(elementwise("%r = arith.addf %x, %y : $T", element, size))
    assert kinds(trials) == KINDS
    for values in (column(trials, 0), column(trials, 1)):
        assert np.isnan(values).any() and np.isposinf(values).any() and np.isneginf(values).any()
        assert (np.signbit(values) & (values == 0)).any()
        assert (values[np.isfinite(values)] % 2**-4 != 0).any()


@pytest.mark.parametrize(
    "element",
    ["i1", "i4", "i8", "ui8", "ui64", "i64", "index", "f16", "f64", "f8E4M3FN", "f8E8M0FNU", "complex<f32>"],
)
def test_every_type_gets_varied_values(element):
    trials = trials_of(
        f"func.func @f(%x: tensor<40x{element}>) -> tensor<40x{element}> {{ return %x : tensor<40x{element}> }}"
    )
    assert kinds(trials) == KINDS
    assert len(set(trials[0].arguments[0].tolist())) >= (2 if element == "i1" else 5)


def test_integers_are_distinct_and_reach_the_ends_of_their_type():
    trials = trials_of(elementwise("%r = arith.addi %x, %y : $T", "i8"))
    x, y = trials[0].arguments
    assert len(np.unique(x)) == x.size and (x != y).mean() > 0.9
    assert {-128, -1, 0, 127} <= set(column(trials, 0))


def test_a_seed_decides_everything():
    first, again, other = (column(trials_of(ADD, seed=seed), 0) for seed in (1, 1, 2))
    assert np.array_equal(first, again, equal_nan=True)
    assert not np.array_equal(first, other, equal_nan=True)


def test_a_function_with_no_arguments_gets_one_trial():
    (trial,) = trials_of("func.func @f() -> i32 { %c = arith.constant 1 : i32 return %c : i32 }")
    assert trial.kinds == () and trial.arguments == []


def test_an_argument_that_is_never_read_takes_no_memory():
    (unread, _) = generate_arguments(
        parse("func.func @f(%w: tensor<30000x30000xf32>, %x: f32) -> f32 { return %x : f32 }"), "f"
    )
    assert unread.shape == (30000, 30000) and unread.strides == (0, 0)


def test_a_large_argument_is_made_in_place_and_has_no_period():
    module = parse(elementwise("%r = arith.negf %x : $T", "bf16", "4096x4096"))
    tracemalloc.start()
    x = generate_arguments(module, "f")[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * x.nbytes
    assert len({row[:16].tobytes() for row in x}) > 4000


def test_a_costly_function_gets_all_kinds_in_one_trial_that_nan_does_not_drown():
    text = """func.func @f(%a: tensor<64x2048xbf16>, %b: tensor<2048x2048xbf16>) -> tensor<64x2048xbf16> {
      %zero = arith.constant dense<0.0> : tensor<64x2048xbf16>
      %p = linalg.matmul ins(%a, %b : tensor<64x2048xbf16>, tensor<2048x2048xbf16>) outs(%zero : tensor<64x2048xbf16>) -> tensor<64x2048xbf16>
      %r = linalg.softmax dimension(1) ins(%p : tensor<64x2048xbf16>) outs(%zero : tensor<64x2048xbf16>) -> tensor<64x2048xbf16>
      return %r : tensor<64x2048xbf16>
    }"""
    (trial,) = trials_of(text)
    assert set(trial.kinds) == KINDS
    assert 0.9 < finite_share(trial) < 1


@pytest.mark.parametrize("element", ["bf16", "f16", "f32"])
def test_long_sums_of_exact_inputs_round_nowhere(element):
    text = matmul(element, 2048)
    trial = next(trial for trial in trials_of(text) if trial.kinds == ("exact",))
    written = Reference(parse(text), "f")(trial.arguments, Arithmetic(order="written")).outputs[0].array
    a, b = (array.astype(float) for array in trial.arguments)
    assert np.array_equal(written.astype(float), a @ b)
    assert 0.1 < (a @ b).std() < 10 and a[:, -1].all() and b[-1].all()


@pytest.mark.parametrize(
    "body",
    [
        "%r = math.log %x : $T",
        "%s = arith.addf %x, %y : $T\n%r = math.rsqrt %s : $T",
        "%r = math.acosh %x : $T",
        "%r = math.asin %x : $T",
        "%one = arith.constant dense<1.0> : $T\n%s = arith.subf %one, %x : $T\n%p = math.log %s : $T\n%q = math.log %x : $T\n%r = arith.addf %p, %q : $T",
    ],
)
def test_functions_get_arguments_in_their_domain(body):
    assert finite_share(trials_of(elementwise(body))[0]) == 1


def test_only_the_argument_that_needs_it_is_positive():
    x, y = trials_of(elementwise("%s = math.sqrt %x : $T\n%r = arith.mulf %s, %y : $T"))[0].arguments
    assert (x > 0).all() and (y < 0).any()


def test_a_square_leaves_the_sign_free():
    assert (
        trials_of(elementwise("%s = arith.mulf %x, %x : $T\n%r = math.sqrt %s : $T"))[0].arguments[0] < 0
    ).any()


def test_nan_is_not_tried_where_the_source_rules_it_out():
    assert np.isfinite(
        column(trials_of(elementwise("%r = arith.addf %x, %y fastmath<nnan,ninf> : $T")), 0)
    ).all()


@pytest.mark.parametrize("op", ["arith.divsi", "arith.remui", "arith.shli"])
def test_divisors_and_shifts_leave_the_result_defined(op):
    trials = trials_of(elementwise(f"%r = {op} %x, %y : $T", "i32"))
    assert kinds(trials) == KINDS
    assert all(trial.expected.outputs[0].undefined is None for trial in trials)


def test_indices_cover_the_table_and_stay_inside():
    trials = trials_of("""func.func @f(%table: tensor<11xf32>, %ids: tensor<40xi64>) -> tensor<40xf32> {
      %e = tensor.empty() : tensor<40xf32>
      %r = linalg.map ins(%ids : tensor<40xi64>) outs(%e : tensor<40xf32>) (%id: i64, %out: f32) {
        %i = arith.index_cast %id : i64 to index
        %v = tensor.extract %table[%i] : tensor<11xf32>
        linalg.yield %v : f32
      }
      return %r : tensor<40xf32>
    }""")
    assert set(column(trials, 1)) == set(range(11))


LOOP = """func.func @f(%p: i1, %q: i1, %n: index, %x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%s = %x) -> f32 {
    %both = arith.xori %p, %q : i1
    %t = arith.addf %s, %x : f32
    %u = arith.select %both, %t, %s : f32
    scf.yield %u : f32
  }
  return %r : f32
}"""


def test_flags_come_in_every_combination_and_loops_run_never_once_and_often():
    rows = {
        (bool(p), bool(q), min(int(n), 2)) for p, q, n, _ in (trial.arguments for trial in trials_of(LOOP))
    }
    assert {(p, q) for p, q, n in rows if n == 2} == set(itertools.product((False, True), repeat=2))
    assert {(p, n) for p, _, n in rows} == set(itertools.product((False, True), range(3)))


def test_the_label_names_what_steers_the_run():
    assert trials_of(LOOP)[0].label.startswith("fractional inputs, %p = true, %q = true, %n = 2, %x = ")


def test_a_constant_that_is_compared_with_is_tried():
    trials = trials_of("""func.func @f(%k: i32) -> i1 {
      %c = arith.constant 12345 : i32
      %r = arith.cmpi eq, %k, %c : i32
      return %r : i1
    }""")
    assert {12344, 12345, 12346} <= set(column(trials, 0))


@pytest.mark.parametrize(("constant", "end"), [("1.0e30", 2**31 - 1), ("-1.0e30", -(2**31))])
def test_a_constant_beyond_the_type_is_tried_as_its_end(constant, end):
    trials = trials_of(f"""func.func @f(%k: i32) -> i1 {{
      %c = arith.constant {constant} : f32
      %x = arith.sitofp %k : i32 to f32
      %r = arith.cmpf ogt, %x, %c : f32
      return %r : i1
    }}""")
    assert end in column(trials, 0)


@pytest.mark.parametrize(
    ("element", "op", "low", "high"),
    [("bf16", "addf", 0.3, 0.7), ("f32", "addf", -1e6, -5), ("i32", "addi", 1000, 1003)],
)
def test_a_range_holds_in_every_trial(element, op, low, high):
    values = column(
        trials_of(elementwise(f"%r = arith.{op} %x, %y : $T", element), ranges={0: (low, high)}), 0
    )
    assert low <= values.min() < values.max() <= high


@pytest.mark.parametrize("ranges", [{2: (0, 1)}, {0: (2, 1)}, {0: (1e40, 1e41)}, {0: (0, float("inf"))}])
def test_a_bad_range_is_refused(ranges):
    with pytest.raises(InputError, match="--range"):
        trials_of(ADD, ranges=ranges)


def test_a_huge_tensor_is_refused_and_a_large_limit_is_not():
    assert trials_of(ADD, max_bytes=512)
    with pytest.raises(Unsupported, match=r"argument 0.* 512 bytes.*--max-tensor-bytes"):
        trials_of(ADD, max_bytes=511)
    with pytest.raises(Unsupported, match=r"tensor.empty.*--max-tensor-bytes"):
        trials_of(
            "func.func @f() -> tensor<1000000x1000000xf32> { %e = tensor.empty() : tensor<1000000x1000000xf32> return %e : tensor<1000000x1000000xf32> }"
        )


def guarded(test):
    return f"""func.func @f(%x: f32) -> f32 {{
      %zero = arith.constant 0.0 : f32
      %ok = {test}
      cf.assert %ok, "no"
      return %x : f32
    }}"""


def test_an_assertion_is_met_by_drawing_again():
    trials = trials_of(guarded("arith.cmpf ogt, %x, %zero : f32"))
    assert kinds(trials) == KINDS and (column(trials, 0) > 0).all()


def test_an_assertion_that_no_draw_meets_proves_nothing():
    with pytest.raises(Unsupported, match=r"undefined on all .* generated inputs"):
        trials_of(guarded("arith.cmpf olt, %x, %x : f32"))


def test_an_assertion_that_no_input_can_meet_is_the_sources_fault():
    with pytest.raises(UndefinedBehaviour):
        trials_of(guarded("arith.cmpf olt, %zero, %zero : f32"))


OVERRUN = """func.func @f(%m: memref<4xf32>, %x: f32, %n: index) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  scf.for %i = %c0 to {} step %c1 {{
    memref.store %x, %m[%i] : memref<4xf32>
  }}
  return
}}"""


def test_a_loop_that_always_overruns_is_the_sources_fault():
    with pytest.raises(UndefinedBehaviour) as raised:
        trials_of(OVERRUN.format("%c5"))
    assert raised.value.kind == "out-of-bounds"


def test_a_loop_that_could_overrun_gets_bounds_that_fit():
    assert {0, 1, 4} <= set(column(trials_of(OVERRUN.format("%n")), 2)) <= set(range(5))


PARALLEL_OVERRUN = """func.func @f(%m: memref<2xf32>, %n: index) -> f32 {{
  %sum = affine.parallel (%i) = (0) to ({}) reduce ("addf") -> f32 {{
    %x = affine.load %m[%i] : memref<2xf32>
    affine.yield %x : f32
  }}
  return %sum : f32
}}"""
RESHAPED_OVERRUN = """func.func @f(%t: tensor<12xf32>, %is_wide: i1) -> f32 {{
  %wide = arith.constant dense<[2, 6]> : tensor<2xindex>
  %tall = arith.constant dense<[6, 2]> : tensor<2xindex>
  %shape = arith.select %is_wide, %wide, %tall : tensor<2xindex>
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %r = {}
  %x = tensor.extract %r[%c4, %c0] : tensor<?x?xf32>
  return %x : f32
}}"""
RESHAPE = "tensor.reshape %t(%shape) : (tensor<12xf32>, tensor<2xindex>) -> tensor<?x?xf32>"


def test_a_parallel_sum_overruns_on_any_input_only_with_a_fixed_bound():
    assert set(column(trials_of(PARALLEL_OVERRUN.format("symbol(%n)")), 1)) <= {0, 1, 2}
    with pytest.raises(UndefinedBehaviour):
        trials_of(PARALLEL_OVERRUN.format("3"))


@pytest.mark.parametrize(
    "maker",
    [
        RESHAPE,
        f"memref.alloca_scope -> tensor<?x?xf32> {{ %s = {RESHAPE}\nmemref.alloca_scope.return %s : tensor<?x?xf32> }}",
    ],
    ids=["reshape", "region"],
)
def test_a_size_that_the_arguments_choose_proves_no_overrun(maker):
    assert not column(trials_of(RESHAPED_OVERRUN.format(maker)), 1).any()


def test_a_fixed_dynamic_size_proves_an_overrun():
    with pytest.raises(UndefinedBehaviour):
        trials_of(RESHAPED_OVERRUN.format("tensor.empty(%c4, %c4) : tensor<?x?xf32>"))


def test_sizes_that_meet_where_the_solver_cannot_follow_are_made_equal():
    trials = trials_of("""func.func @f(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
      cf.br ^next(%x : tensor<?xf32>)
    ^next(%z: tensor<?xf32>):
      %r = arith.addf %z, %y : tensor<?xf32>
      return %r : tensor<?xf32>
    }""")
    assert kinds(trials) == KINDS and len({len(trial.arguments[0]) for trial in trials}) > 1


def view_of(shape, layout):
    type_ = f"memref<{shape}xf32, {layout}>"
    text = f"func.func @f(%m: {type_}) {{\n%copy = bufferization.clone %m : {type_} to {type_}\nreturn }}"
    return generate_arguments(parse(text), "f")[0]


@pytest.mark.parametrize(
    ("shape", "layout", "addresses"),
    [
        ("4x3", "strided<[3, 1]>", (3, 1)),
        ("4x3", "strided<[0, 1]>", (0, 1)),
        ("4x3", "strided<[1, 1]>", (1, 1)),
        ("4x3", "strided<[2, -1]>", (2, -1)),
        ("4x3", "affine_map<(i, j) -> (i + j)>", (1, 1)),
        ("4x3", "affine_map<(i, j) -> (i floordiv 2, i mod 2, j)>", (3, 1)),
        ("?x?x?", "strided<[1, ?, 1]>", (1, 100, 1)),
    ],
)
def test_elements_of_a_view_are_equal_just_where_they_share_an_address(shape, layout, addresses):
    array = view_of(shape, layout)
    places = np.tensordot(addresses, np.indices(array.shape), 1).ravel()
    assert np.array_equal(np.equal.outer(places, places), np.equal.outer(array.ravel(), array.ravel()))
