import shlex

import numpy as np
import pytest
from helpers.product import AIMED, BUFFERIZE, CHAIN, EXAMPLES, SCALAR, check, cli, rules, write

import mlirguard

TO_LLVM = (
    "convert-bufferization-to-memref, convert-linalg-to-loops, expand-strided-metadata, lower-affine, convert-scf-to-cf,"
    "finalize-memref-to-llvm, convert-arith-to-llvm, convert-func-to-llvm, convert-cf-to-llvm, reconcile-unrealized-casts"
)
BUFFERIZE_LOOPS = BUFFERIZE.replace("{", "{allow-return-allocs-from-loops ")
SWAPPING = """
func.func @f(%x: tensor<4xf32>, %y: tensor<4xf32>, %n: index, %c: i1) -> tensor<4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x, %b = %y) -> (tensor<4xf32>, tensor<4xf32>) {
    %e = tensor.empty() : tensor<4xf32>
    %sum = linalg.add ins(%a, %b : tensor<4xf32>, tensor<4xf32>) outs(%e : tensor<4xf32>) -> tensor<4xf32>
    %kept = arith.select %c, %a, %b : tensor<4xf32>
    scf.yield %sum, %kept : tensor<4xf32>, tensor<4xf32>
  }
  %out = tensor.empty() : tensor<4xf32>
  %last = linalg.sub ins(%r#0, %r#1 : tensor<4xf32>, tensor<4xf32>) outs(%out : tensor<4xf32>) -> tensor<4xf32>
  return %last : tensor<4xf32>
}
"""


@pytest.mark.parametrize("name", ["rmsnorm", "recurrence"])
def test_the_pool_stops_at_the_free_that_the_proof_named_first(name):
    (result,) = mlirguard.check(
        EXAMPLES / f"{name}.mlir", pipeline="upstream", keep_going=True, skip_inputs=AIMED
    ).results
    static, dynamic = result.findings
    assert (static.stage, dynamic.stage) == ("static", "execute")
    assert static.rule == dynamic.rule == "lifo-order"
    assert static.allocation == dynamic.allocation is not None


def test_a_pool_that_does_not_mind_the_order_passes_stock_output():
    assert check(CHAIN, pipeline="upstream", pool="none").verdict == "pass"
    assert check(CHAIN, pipeline="upstream", ignore=["lifo-order"]).verdict == "pass"


def test_the_users_frees_are_never_repaired(tmp_path):
    stock = cli("opt", write(tmp_path, "m.mlir", CHAIN), "-p", "upstream").stdout
    result = check(stock)
    assert (result.pipeline, rules(result)) == ("none", ["lifo-order"])


def test_output_with_tensors_is_finished_and_says_so():
    result = check(CHAIN, pipeline="cse")
    assert result.verdict == "pass"
    assert any("`default` finished it" in note for note in result.notes)
    assert "frees_moved" in result.metrics


def test_a_leak_does_not_stop_the_run():
    result = check(CHAIN, pipeline=BUFFERIZE)
    assert set(rules(result)) == {"leak"}
    assert result.stages["compare"] == "pass"


def test_a_planted_fault_is_a_mismatch_that_can_be_repeated(tmp_path):
    source, wrong = (
        write(tmp_path, "m.mlir", CHAIN),
        write(tmp_path, "wrong.mlir", CHAIN.replace("linalg.mul", "linalg.max")),
    )
    (result,) = mlirguard.check(source, against=wrong, seed=5, artifacts=tmp_path / "kept").results
    (finding,) = result.findings
    assert (finding.rule, finding.pass_name, result.values) == ("mismatch", None, None)
    assert finding.input_kind in result.input_kinds
    (command,) = [
        shlex.split(n.message.partition(": ")[2]) for n in finding.notes if "to repeat" in n.message
    ]
    assert finding.message in cli(*command[1:]).stdout

    (folder,) = (tmp_path / "kept").iterdir()
    x, y = np.load(folder / "inputs.npz").values()
    np.testing.assert_array_equal(np.load(folder / "reference.npz")["arr_0"], (x + y) * (x - y))
    np.testing.assert_array_equal(np.load(folder / "jit.npz")["arr_0"], np.maximum(x + y, x - y))
    assert "linalg.max" in (folder / "compiled.mlir").read_text()
    assert mlirguard.check(source, against=source).verdict == "pass"


@pytest.mark.parametrize(("first", "found"), [("default", []), ("upstream", ["lifo-order"])])
def test_a_pipeline_may_end_in_the_llvm_dialect(first, found):
    result = check(CHAIN, pipeline=f"{first}, {TO_LLVM}", skip_inputs=AIMED)
    assert (rules(result), result.reasons) == (found, [])
    assert any("LLVM dialect" in note for note in result.notes)


@pytest.mark.parametrize(("first", "found"), [("upstream", []), (BUFFERIZE_LOOPS, ["leak"])])
def test_arith_may_be_lowered_before_memref(first, found):
    """The ownership flags then pass through casts between index and i64."""
    pipeline = f"{first}, convert-linalg-to-loops, convert-arith-to-llvm, {TO_LLVM}"
    result = check(SWAPPING, pipeline=pipeline, pool="none", skip_inputs=AIMED)
    assert (sorted(set(rules(result))), result.reasons) == (found, [])


@pytest.mark.parametrize(("op", "found"), [("addi", []), ("subi", ["mismatch"])])
def test_a_long_function_runs_to_its_end(tmp_path, op, found):
    def chain(last):
        steps = "\n".join(f"%v{i + 1} = arith.addi %v{i}, %v0 : i32" for i in range(700))
        return f"func.func @f(%v0: i32) -> i32 {{\n{steps}\n%r = arith.{last} %v700, %v0 : i32\nreturn %r : i32\n}}"

    assert rules(check(chain("addi"), against=write(tmp_path, "other.mlir", chain(op)))) == found


@pytest.mark.parametrize(("body", "verdict"), [("(x + y) * (x - y)", "pass"), ("x * x + y * y", "fail")])
def test_a_numpy_function_can_be_the_reference(tmp_path, body, verdict):
    path = write(tmp_path, "mine.py", f"def f(x, y):\n    return {body}\n")
    assert check(CHAIN, reference=f"{path}:f").verdict == verdict


def test_arrays_from_python_are_read_by_their_strides():
    x, y = np.arange(24, dtype=np.float32).reshape(6, 4).T, np.ones((8, 6), np.float32)[::2]
    assert check(CHAIN, inputs=[x, y], expect=[x * x - 1]).verdict == "pass"
    assert check(CHAIN, inputs=[x, y], expect=[x.T.reshape(4, 6) ** 2 - 1]).verdict == "fail"


GATHER = "func.func @f(%t: tensor<4xf32>, %i: index) -> f32 {\n%v = tensor.extract %t[%i] : tensor<4xf32>\nreturn %v : f32\n}"


@pytest.mark.parametrize(("index", "found"), [(3, []), (4, ["undefined-source"])])
def test_an_undefined_source_blames_no_pass(index, found):
    given = check(GATHER, inputs=[np.ones(4, np.float32), index])
    constant = check(
        GATHER.replace(", %i: index", "").replace("%v =", f"%i = arith.constant {index} : index\n%v =")
    )
    assert rules(given) == rules(constant) == found
    assert all(finding.pass_name is None for finding in (*given.findings, *constant.findings))


BRANCH_ON_BITS = """
func.func @f() -> f32 {
  %zero = arith.constant 0.0 : f32
  %by = arith.constant DIVISOR : f32
  %q = arith.divf %zero, %by : f32
  %bits = arith.bitcast %q : f32 to i32
  %low = arith.trunci %bits : i32 to i1
  %r = scf.if %low -> f32 { scf.yield %zero : f32 } else { scf.yield %by : f32 }
  return %r : f32
}
"""


@pytest.mark.parametrize(("divisor", "verdict"), [("0.0", "unknown"), ("1.0", "pass")])
def test_a_branch_on_the_bits_of_a_nan_is_a_gap(divisor, verdict):
    assert check(BRANCH_ON_BITS.replace("DIVISOR", divisor)).verdict == verdict


def test_an_unknown_op_is_a_gap_that_names_it():
    result = check(SCALAR.replace("arith.addi %x, %x : i32", '"foo.twice"(%x) : (i32) -> i32'))
    assert result.verdict == "unknown"
    assert {(gap.kind, gap.op, gap.location.line) for gap in result.gaps} == {("unknown-op", "foo.twice", 2)}


def test_a_function_that_cannot_be_bufferized_leaves_the_others_checked():
    foreign = 'func.func @g(%t: tensor<2xf32>) -> tensor<2xf32> {\n%r = "foo.id"(%t) : (tensor<2xf32>) -> tensor<2xf32>\nreturn %r : tensor<2xf32>\n}\n'
    assert [(r.entry, r.verdict) for r in mlirguard.check_text(foreign + CHAIN).results] == [
        ("g", "unknown"),
        ("chain", "pass"),
    ]


def test_entry_does_not_hide_a_module_that_crashed_the_parser():
    deep = "func.func @twice() {" + "scf.execute_region {" * 50_000 + "}" * 50_001
    results = mlirguard.check_text(f"{SCALAR}// -----\n{deep}", entry="twice", max_nesting=10**6).results
    assert [result.verdict for result in results] == ["pass", "error"]


def test_a_result_that_is_all_nan_proves_nothing():
    text = "func.func @f(%x: f32) -> f32 {\n%n = arith.constant 0x7FC00000 : f32\n%y = arith.addf %x, %n : f32\nreturn %y : f32\n}"
    assert check(text).verdict == "unknown"
    assert check(text.replace("0x7FC00000", "1.0")).verdict == "pass"


def test_tensors_beside_frees_are_bufferized_only_to_run():
    text = CHAIN.replace(
        "  return", "  %m = memref.alloc() : memref<2xf32>\n  memref.dealloc %m : memref<2xf32>\n  return"
    )
    result = check(text)
    assert (result.pipeline, result.verdict) == ("none", "pass")


SCHEDULE = """
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.mul"]} in %root : (!transform.any_op) -> !transform.any_op
    %tiled, %loop = transform.structured.tile_using_for %op tile_sizes [3] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
"""


@pytest.mark.parametrize("embedded", [False, True])
def test_a_schedule_is_a_pipeline(tmp_path, embedded):
    source = write(tmp_path, "m.mlir", CHAIN + SCHEDULE * embedded)
    pipeline = "transform-interpreter" if embedded else write(tmp_path, "my schedule.mlir", SCHEDULE)
    assert mlirguard.check(source, pipeline=pipeline, artifacts=tmp_path / "kept").verdict == "pass"
    assert "scf.for" in next(tmp_path.glob("kept/*/compiled.mlir")).read_text()


def test_an_embedded_schedule_that_was_not_applied_is_pointed_out():
    assert any("was not applied" in note for note in check(CHAIN + SCHEDULE).notes)


def test_the_assertion_shows_the_finding():
    mlirguard.assert_passes(mlirguard.check_text(CHAIN, static_only=True))
    with pytest.raises(AssertionError, match="%first is freed"):
        mlirguard.assert_passes(mlirguard.check_text(CHAIN, pipeline="upstream"))
    with pytest.raises(AssertionError, match="error"):
        mlirguard.assert_passes(mlirguard.check())


def test_a_wrong_option_is_named():
    with pytest.raises(mlirguard.InputError, match="did you mean 'static_only'"):
        mlirguard.check_text(CHAIN, staticonly=True)


@pytest.mark.parametrize(("op", "verdict"), [("add", "pass"), ("sub", "fail")])
def test_a_constant_may_hold_complex_numbers(tmp_path, op, verdict):
    source = """func.func @f(%x: tensor<2xcomplex<f32>>) -> tensor<2xcomplex<f32>> {
      %k = arith.constant dense<[(1.0, 2.0), (3.0, 4.0)]> : tensor<2xcomplex<f32>>
      %r = linalg.add ins(%x, %k : !t, !t) outs(%x : !t) -> !t
      return %r : !t
    }""".replace("!t", "tensor<2xcomplex<f32>>")
    other = write(tmp_path, "other.mlir", source.replace("linalg.add", f"linalg.{op}"))
    assert check(source, against=other).verdict == verdict


@pytest.mark.parametrize(("dividend", "found"), [("%chosen", []), ("%poison", ["undefined-source"])])
def test_inputs_that_divide_poison_by_minus_one_are_left_out(dividend, found):
    source = f"""func.func @f(%x: i32, %b: i1) -> i32 {{
      %minus = arith.constant -1 : i32
      %poison = ub.poison : i32
      %chosen = arith.select %b, %poison, %x : i32
      %r = arith.divsi {dividend}, %minus : i32
      return %r : i32
    }}"""
    result = check(source, pipeline="canonicalize")
    assert (rules(result), result.reasons) == (found, [])
