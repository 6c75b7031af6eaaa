import numpy as np
import pytest
from helpers.product import AIMED, check

T, V = "tensor<2x3xf32>", "!torch.vtensor<[2,3],f32>"
BODIES = {
    "tosa": (T, f"%e = tosa.exp %a : ({T}) -> {T}\n%r = tosa.sub %e, %b : ({T}, {T}) -> {T}"),
    "stablehlo": (T, f"%e = stablehlo.exponential %a : {T}\n%r = stablehlo.subtract %e, %b : {T}"),
    "torch": (
        V,
        f"%e = torch.aten.exp %a : {V} -> {V}\n%one = torch.constant.int 1\n%r = torch.aten.sub.Tensor %e, %b, %one : {V}, {V}, !torch.int -> {V}",
    ),
}
A, B = np.linspace(-1, 1, 12, dtype=np.float32).reshape(2, 2, 3)


def module(dialect):
    type_, body = BODIES[dialect]
    return f"func.func @main(%a: {type_}, %b: {type_}) -> {type_} {{\n{body}\nreturn %r : {type_}\n}}"


@pytest.mark.parametrize("dialect", BODIES)
def test_a_front_end_dialect_is_lowered_and_says_so(dialect):
    result = check(module(dialect), inputs=[A, B], expect=[np.exp(A) - B])
    assert result.verdict == "pass"
    assert f"lowered the {dialect} dialect to linalg with the built-in passes" in result.notes
    assert check(module(dialect), inputs=[A, B], expect=[np.exp(A) + B]).verdict == "fail"


def test_a_pipeline_that_lowers_the_dialect_gets_it_as_written():
    (finding,) = check(
        module("tosa"),
        pipeline="func.func(tosa-to-linalg), drop-equivalent-buffer-results, one-shot-bufferize{bufferize-function-boundaries}",
        skip_inputs=AIMED,
    ).findings
    assert (finding.rule, finding.pass_name, finding.location.line) == ("leak", "one-shot-bufferize", 2)


def test_tm_tensor_reads_its_input_before_a_later_write_reuses_the_buffer():
    text = """
    func.func @main(%x: tensor<5xf32>) -> (tensor<5xf32>, tensor<5xf32>) {
      %total = arith.constant dense<0.0> : tensor<f32>
      %out = arith.constant dense<0.0> : tensor<5xf32>
      %squares = linalg.square ins(%x : tensor<5xf32>) outs(%x : tensor<5xf32>) -> tensor<5xf32>
      %r:2 = tm_tensor.scan dimension(0) inclusive(true) ins(%x : tensor<5xf32>) outs(%out, %total : tensor<5xf32>, tensor<f32>) {
      ^bb0(%a: f32, %b: f32):
        %sum = arith.addf %a, %b : f32
        tm_tensor.yield %sum : f32
      } -> tensor<5xf32>, tensor<f32>
      return %r#0, %squares : tensor<5xf32>, tensor<5xf32>
    }"""
    x = np.arange(5, dtype=np.float32)
    assert check(text, inputs=[x], expect=[np.cumsum(x), x * x]).verdict == "pass"


@pytest.mark.parametrize(("mask", "rows"), [("i1", 3), ("f32", "?")])
def test_attention_is_right_for_each_row_by_itself(mask, rows):
    query, key, masks = f"tensor<2x{rows}x4xf32>", "tensor<2x5x4xf32>", f"tensor<2x{rows}x5x{mask}>"
    text = f"""func.func @f(%q: {query}, %k: {key}, %v: {key}, %mask: {masks}) -> {query} {{
      %r = tm_tensor.attention ins(%q, %k, %v, %mask : {query}, {key}, {key}, {masks}) outs(%q : {query}) -> {query}
      return %r : {query}
    }}"""
    result = check(text)
    assert result.verdict == "pass" and "special" in result.input_kinds


def test_stablehlo_with_dynamic_sizes():
    text = """func.func @f(%a: tensor<?x?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
      %sum = chlo.broadcast_add %a, %b : (tensor<?x?xf32>, tensor<?xf32>) -> tensor<?x?xf32>
      %rows = stablehlo.get_dimension_size %sum, dim = 0 : (tensor<?x?xf32>) -> tensor<i32>
      %columns = stablehlo.get_dimension_size %sum, dim = 1 : (tensor<?x?xf32>) -> tensor<i32>
      %count = stablehlo.multiply %rows, %columns : tensor<i32>
      %shape = stablehlo.reshape %count : (tensor<i32>) -> tensor<1xi32>
      %r = stablehlo.dynamic_reshape %sum, %shape : (tensor<?x?xf32>, tensor<1xi32>) -> tensor<?xf32>
      return %r : tensor<?xf32>
    }"""
    column = A[:, :1].copy()
    assert check(text, inputs=[column, B[0]], expect=[(column + B[0]).ravel()]).verdict == "pass"
    assert check(text, inputs=[column, B[0]], expect=[(column + B[0]).T.ravel()]).verdict == "fail"


@pytest.mark.parametrize(("epsilon", "verdict"), [(0.25, "pass"), (0.5, "fail")])
def test_batch_normalization(epsilon, verdict):
    row = "tensor<3xf32>"
    text = f"""func.func @f(%x: {T}, %scale: {row}, %offset: {row}) -> {T} {{
      %r:3 = "stablehlo.batch_norm_training"(%x, %scale, %offset) {{epsilon = 0.25 : f32, feature_index = 1}}
        : ({T}, {row}, {row}) -> ({T}, {row}, {row})
      return %r#0 : {T}
    }}"""
    wanted = (A - A.mean(0)) / np.sqrt(A.var(0) + epsilon) * B[0] + B[1]
    assert check(text, inputs=[A, *B], expect=[wanted]).verdict == verdict
