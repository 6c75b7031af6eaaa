"""What mlirguard does to run a pipeline's output is not on trial, and hides no fault of the pipeline."""

import ml_dtypes
import numpy as np
import pytest
from helpers.product import CHAIN, PASSES, check, rules, write

# Right on tensors. With identity layouts, stock bufferization returns the slice as if it were contiguous.
SLICED = """
func.func @f(%a: tensor<4x?xf32>) -> tensor<4x?xf32> {
  %c1 = arith.constant 1 : index
  %n = tensor.dim %a, %c1 : tensor<4x?xf32>
  %one = arith.constant 1.0 : f32
  %padded = tensor.pad %a low[0, 0] high[0, %c1] {
  ^bb0(%i: index, %j: index):
    tensor.yield %one : f32
  } : tensor<4x?xf32> to tensor<4x?xf32>
  %square = arith.mulf %padded, %padded : tensor<4x?xf32>
  %less = arith.subf %square, %padded : tensor<4x?xf32>
  %r = tensor.extract_slice %less[0, 0] [4, %n] [1, 1] : tensor<4x?xf32> to tensor<4x?xf32>
  return %r : tensor<4x?xf32>
}
"""

SINE = """
func.func @f(%z: complex<f64>) -> complex<f64> {
  %r = complex.sin %z : complex<f64>
  return %r : complex<f64>
}
"""

DOUBLED = """
func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  %r = arith.addf %x, %x : tensor<4xf32>
  return %r : tensor<4xf32>
}
"""

PARTLY_BUFFERIZED = """
func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  %in = bufferization.to_buffer %x read_only : tensor<4xf32> to memref<4xf32>
  %out = memref.alloc() : memref<4xf32>
  linalg.add ins(%in, %in : memref<4xf32>, memref<4xf32>) outs(%out : memref<4xf32>)
  %r = bufferization.to_tensor %out : memref<4xf32> to tensor<4xf32>
  return %r : tensor<4xf32>
}
"""

OWN_OP = """
func.func @f(%x: tensor<4xf32>, %y: tensor<4xf32>) -> tensor<4xf32> {
  %r = "my.minus"(%x, %y) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}
"""

GATHERED = """
func.func @f(%x: tensor<4xf32>, %y: tensor<4xf32>) -> tensor<2xf32> {
  %less = arith.subf %x, %y : tensor<4xf32>
  %at = arith.constant dense<[[3], [1]]> : tensor<2x1xindex>
  %r = tensor.gather %less[%at] gather_dims([0]) : (tensor<4xf32>, tensor<2x1xindex>) -> tensor<2xf32>
  return %r : tensor<2xf32>
}
"""

PICKED = """
func.func @f(%t: tensor<4xf32>, %u: tensor<8xf32>) -> f32 {
  %six = arith.constant 6 : index
  %v = tensor.extract %u[%six] : tensor<8xf32>
  return %v : f32
}
"""

MORE = """

@mlirguard.evaluates("my.minus")
def minus(op, x, y):
    return x - y


@mlirguard.python_pass("misread")
def misread(module, run):
    (extract,) = ops(module, "tensor.extract")
    extract.operands[0] = extract.parent.regions[0].blocks[0].arguments[0]
"""


@pytest.fixture
def load(tmp_path):
    return [write(tmp_path, "passes.py", PASSES + MORE)]


def blamed(result):
    return [(finding.rule.value, finding.pass_name) for finding in result.findings]


def test_default_is_on_trial_only_where_it_stands_for_the_pipeline():
    assert blamed(check(SLICED)) == [("layout", "one-shot-bufferize")]
    result = check(SLICED, pipeline="cse")
    assert (result.verdict, result.values) == ("pass", "proved")
    assert any("inferred layouts" in note for note in result.notes)


def test_a_pass_is_caught_behind_a_fault_of_our_own(load):
    result = check(SLICED, pipeline="cse, swap{op=arith.subf}, symbol-dce", load=load)
    assert blamed(result) == [("mismatch", "swap")]


def test_the_callers_strides_are_no_fault_of_a_pipeline_that_leaves_tensors():
    assert check(CHAIN, pipeline="cse", arg_strides={0: [1, 4]}).verdict == "pass"
    assert rules(check(CHAIN, pipeline="default", arg_strides={0: [1, 4]})) == ["layout"]


@pytest.mark.parametrize(("op", "verdict"), [("add", "pass"), ("mul", "fail")])
def test_output_that_default_declines_is_bufferized_another_way(tmp_path, op, verdict):
    other = write(tmp_path, "other.mlir", PARTLY_BUFFERIZED.replace("linalg.add", f"linalg.{op}"))
    assert check(DOUBLED, against=other).verdict == verdict


def test_output_that_nothing_bufferizes_is_interpreted(load):
    result = check(GATHERED, pipeline="cse", load=load)
    assert result.verdict == "pass"
    assert "interpreted" in result.summaries["execute"]
    assert blamed(check(GATHERED, pipeline="swap{op=arith.subf}, cse", load=load)) == [("mismatch", "swap")]


def test_output_that_nothing_can_run_is_unknown():
    result = check(OWN_OP, pipeline="cse")
    assert result.verdict == "unknown"
    assert {("own-step", None), ("unknown-op", "my.minus")} <= {(gap.kind, gap.op) for gap in result.gaps}


@pytest.mark.parametrize("rest", ["cse", "default"])
def test_an_index_into_a_tensor_is_the_fault_of_the_pass_that_made_it(load, rest):
    assert blamed(check(PICKED, pipeline=f"misread, {rest}", load=load)) == [("out-of-bounds", "misread")]


@pytest.mark.parametrize(("function", "verdict"), [("sin", "pass"), ("tan", "fail")])
def test_our_lowering_of_a_complex_function_may_lose_digits(tmp_path, function, verdict):
    other = write(tmp_path, "other.mlir", SINE.replace("sin", function))
    assert check(SINE, against=other, inputs=[np.array(-0.0044454 - 0.0026067j)]).verdict == verdict


@pytest.mark.parametrize(("factor", "found"), [(1, []), (2, ["mismatch"])])
def test_lost_digits_do_not_excuse_other_expected_values(factor, found):
    z = np.array(-0.0044454 - 0.0026067j)
    assert rules(check(SINE, inputs=[z], expect=[np.array(factor * np.sin(z))])) == found


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        ("", "", []),
        # Only a second call shows this.
        ("addf %x, %zero", "addf %x, %last", ["mismatch"]),
        ("return %sum, %new", "memref.dealloc %new : memref<f32>\nreturn %sum, %m", ["mismatch"]),
    ],
)
def test_a_complex_op_excuses_no_stale_value_and_no_shared_buffer(tmp_path, old, new, found):
    source = """memref.global "private" @last : memref<f32> = dense<0.0>
    func.func @f(%z: complex<f32>, %m: memref<f32>) -> (f32, memref<f32>) {
      %x = complex.re %z : complex<f32>
      %zero = arith.constant 0.0 : f32
      %g = memref.get_global @last : memref<f32>
      %last = memref.load %g[] : memref<f32>
      memref.store %x, %g[] : memref<f32>
      %sum = arith.addf %x, %zero : f32
      %new = memref.alloc() : memref<f32>
      memref.copy %m, %new : memref<f32> to memref<f32>
      return %sum, %new : f32, memref<f32>
    }"""
    other = write(tmp_path, "other.mlir", source.replace(old, new))
    inputs = [np.array(1 + 2j, np.complex64), np.array(3, np.float32)]
    assert rules(check(source, against=other, inputs=inputs)) == found


@pytest.mark.parametrize("pipeline", ["none", "convert-math-to-llvm", "convert-to-llvm"])
def test_no_cpu_flushes_a_subnormal_bf16(pipeline):
    source = """func.func @f(%x: bf16, %y: bf16) -> bf16 {
      %tiny = arith.addf %x, %x : bf16
      %r = math.powf %tiny, %y : bf16
      return %r : bf16
    }"""
    inputs = [np.array(value, ml_dtypes.bfloat16) for value in (2**-130, 2**-7)]
    assert check(source, pipeline=pipeline, inputs=inputs).verdict == "pass"
