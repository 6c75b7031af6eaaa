// transform.structured.flatten_elementwise: the pass transform-interpreter left IR that fails the verifier:
//   'tensor.collapse_shape' op number of elements must be preserved: 4 != 1
//
// Command: mlir-opt FILE --transform-interpreter (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=transform-interpreter --pool=none | FileCheck %s
// CHECK: [invalid-ir]
func.func @entry(%arg0: tensor<2x2xi32>) -> tensor<2x2xi32> {
  %transposed = linalg.transpose ins(%arg0 : tensor<2x2xi32>) outs(%arg0 : tensor<2x2xi32>) permutation = [1, 0] 
  return %transposed : tensor<2x2xi32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.transpose"]} in %root : (!transform.any_op) -> !transform.any_op
    %new:1 = transform.structured.flatten_elementwise %op : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
