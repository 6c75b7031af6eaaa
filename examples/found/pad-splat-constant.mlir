// transform.structured.pad: the pass transform-interpreter left IR that fails the verifier: 'linalg.add' op
//   inferred input/output operand #2 has shape's dimension #1 to be 8, but found 4
//
// Command: mlir-opt FILE --transform-interpreter (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=transform-interpreter --pool=none | FileCheck %s
// CHECK: [invalid-ir]
func.func @entry(%arg0: tensor<5x5xi64>) -> tensor<5x5xi64> {
  %cst = arith.constant dense<1> : tensor<5x5xi64>
  %0 = linalg.add ins(%arg0, %arg0 : tensor<5x5xi64>, tensor<5x5xi64>) outs(%cst : tensor<5x5xi64>) -> tensor<5x5xi64>
  return %0 : tensor<5x5xi64>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.add"]} in %root : (!transform.any_op) -> !transform.any_op
    %new:3 = transform.structured.pad %op pad_to_multiple_of [4] {padding_values = [1 : i64, 1 : i64, 1 : i64], padding_dimensions = [1]} : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
