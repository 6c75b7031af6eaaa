// transform.structured.decompose_interface: the pass transform-interpreter left IR that fails the verifier:
//   'linalg.generic' op expected type of operand #2 ('tensor<1x2xf32>') to match type of corresponding
//   result ('tensor<1x?xf32>')
//
// Command: mlir-opt FILE --transform-interpreter (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=transform-interpreter --pool=none | FileCheck %s
// CHECK: [invalid-ir]
func.func @entry(%arg0: tensor<1x?xf32>) -> tensor<1x2xf32> {
  %0 = tensor.empty() : tensor<1x2xf32>
  %1 = linalg.softmax dimension(1) ins(%arg0 : tensor<1x?xf32>) outs(%0 : tensor<1x2xf32>) -> tensor<1x2xf32>
  return %1 : tensor<1x2xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.softmax"]} in %root : (!transform.any_op) -> !transform.any_op
    %new:1 = transform.structured.decompose_interface %op : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
