"""Whose word counts on a module of a front end, and which module the user's passes get."""

import numpy as np
import pytest
from helpers.product import check

TO_LINALG = "func.func(tosa-to-linalg-named,tosa-to-linalg,tosa-to-arith,tosa-to-tensor)"
TORCH_TO_LINALG = "torch-backend-to-linalg-on-tensors-backend-pipeline"
ROW_MAXIMUM = """func.func @f(%x: tensor<2x3xf32>) -> tensor<2x1xf32> {
  %a = tosa.negate %x : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %unused = tosa.abs %x : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %r = tosa.reduce_max %a {axis = 1 : i32} : (tensor<2x3xf32>) -> tensor<2x1xf32>
  return %r : tensor<2x1xf32>
}"""
V = "!torch.vtensor<[4],si32>"
REMAINDER = f"""func.func @f(%a: {V}, %b: {V}) -> {V} {{
  %r = torch.aten.remainder.Tensor %a, %b : {V}, {V} -> {V}
  return %r : {V}
}}"""
PIXELS = """func.func @f(%a: tensor<4xui8>) -> tensor<4xf32> {
  %r = stablehlo.convert %a : (tensor<4xui8>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}"""
LAYER = """func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {{
  %w = arith.constant {} : tensor<4xf32>
  %r = arith.mulf %x, %w : tensor<4xf32>
  return %r : tensor<4xf32>
}}
{}"""


def test_the_specification_convicts_a_lowering_that_shares_a_fault_with_ours():
    masked, plain = np.full((2, 3), np.inf, np.float32), np.ones((2, 3), np.float32)
    (finding,) = check(ROW_MAXIMUM, pipeline=TO_LINALG, inputs=[masked]).findings
    assert (finding.rule, finding.pass_name) == ("mismatch", "tosa-to-linalg")
    assert check(ROW_MAXIMUM, pipeline=TO_LINALG, inputs=[plain]).verdict == "pass"


def test_a_fault_of_our_lowering_is_not_the_pipeline_s():
    result = check(ROW_MAXIMUM, pipeline="canonicalize", inputs=[np.full((2, 3), np.inf, np.float32)])
    assert result.verdict == "pass"
    assert "so the reference ran the output in its place" in result.notes


def test_a_pipeline_for_linalg_gets_linalg():
    result = check(ROW_MAXIMUM, pipeline="linalg-generalize-named-ops", inputs=[np.ones((2, 3), np.float32)])
    assert result.verdict == "pass"
    assert any("it got the lowered one" in note for note in result.notes)


def test_a_lowering_is_not_its_own_reference():
    a, b = np.array([[7, -7, 9, 1], [3, 3, -4, 5]], np.int32)
    result = check(REMAINDER, pipeline=TORCH_TO_LINALG, inputs=[a, b])
    assert result.verdict == "unknown"
    assert TORCH_TO_LINALG in result.reasons[0]
    assert check(REMAINDER, pipeline=TORCH_TO_LINALG, inputs=[a, b], expect=[a % b]).verdict == "pass"


def test_blame_judges_ir_that_is_halfway_out_of_torch():
    inputs = [np.full(4, -50000, np.int32), np.full(4, 60000, np.int32)]
    (finding,) = check(REMAINDER, pipeline="torch-backend-to-tosa-backend-pipeline", inputs=inputs).findings
    assert finding.inner_pass == "convert-torch-to-tosa"


@pytest.mark.parametrize("pipeline", [None, "stablehlo-legalize-to-linalg"])
def test_unsigned_integers_keep_their_values(pipeline):
    pixels = np.array([0, 127, 200, 255], np.uint8)
    result = check(PIXELS, pipeline=pipeline, inputs=[pixels], expect=[pixels.astype(np.float32)])
    assert result.verdict == "pass"


def test_a_lowering_that_drops_the_signs_first_fails():
    result = check(PIXELS, pipeline="stablehlo-convert-to-signless,stablehlo-legalize-to-linalg")
    assert {finding.pass_name for finding in result.findings} == {"stablehlo-convert-to-signless"}


@pytest.mark.parametrize(
    ("constant", "tail"),
    [
        ("dense_resource<__elided__>", ""),
        ("dense_resource<w>", '{-#\n dialect_resources: {\n builtin: {\n w: "0x040000000000803F00'),
        ('dense<"0x0000803F...">', ""),
        ("dense<[1.5, -2.0e-01, ...]>", ""),
    ],
)
def test_missing_weights_are_made_up(constant, tail):
    result = check(LAYER.format(constant, tail))
    assert result.verdict == "pass"
    assert "made up the data of 1 constant, which the file has elided or cut off" in result.notes


def test_weights_are_not_made_up_where_outputs_are_expected_or_data_is_there():
    ones = np.ones(4, np.float32)
    result = check(LAYER.format("dense_resource<__elided__>", ""), inputs=[ones], expect=[ones])
    assert result.verdict == "error"
    assert "not in the file" in result.reasons[0]
    tail = '{-# dialect_resources: { builtin: { w: "0x04000000' + "0000803F" * 4 + '" } } #-}'
    result = check(LAYER.format("dense_resource<w>", tail), inputs=[ones])
    assert result.verdict == "pass"
    assert not any("made up" in note for note in result.notes)


@pytest.mark.parametrize(("factor", "verdict"), [("0.0", "fail"), ("1.0", "pass")])
def test_an_argument_that_our_lowering_folds_away_still_gets_special_values(factor, verdict):
    text = f"""func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {{
      %k = "tosa.const"() {{value = dense<{factor}> : tensor<4xf32>}} : () -> tensor<4xf32>
      %r = tosa.mul %x, %k {{shift = 0 : i8}} : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
      return %r : tensor<4xf32>
    }}"""
    assert check(text, pipeline="canonicalize").verdict == verdict


def test_a_missing_weight_may_have_an_alias_for_its_type():
    text = LAYER.format("dense_resource<__elided__>", "").replace("tensor<4xf32>", "!row")
    assert check("!row = tensor<4xf32>\n" + text).verdict == "pass"


@pytest.mark.parametrize(("low", "verdict"), [("2.0", "fail"), ("0.5", "pass")])
def test_an_old_clamp_whose_limits_cross_is_read_as_it_was_lowered(tmp_path, low, verdict):
    def clamped(*limits):
        steps = "".join(
            f"%x{n + 1} = tosa.clamp %x{n} {{min_int = 0, max_int = 0, min_fp = {a} : f32, max_fp = {b} : f32}}"
            " : (T) -> T\n"
            for n, (a, b) in enumerate(limits)
        )
        text = f"func.func @f(%x0: T) -> T {{\n{steps}return %x{len(limits)} : T }}"
        return text.replace("T", "tensor<4xf32>")

    (folded := tmp_path / "folded.mlir").write_text(clamped((low, "1.0")))
    assert check(clamped((low, "3.0"), ("0.0", "1.0")), against=folded).verdict == verdict
