// transform.structured.tile_reduction_using_forall: the pass transform-interpreter left IR that fails the
//   verifier: 'linalg.reduce' op init dimensions [-9223372036854775808, -9223372036854775808] doesn't match
//   input dimensions after reduction [2, 1]
//
// Command: mlir-opt FILE --transform-interpreter (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=transform-interpreter --pool=none | FileCheck %s
// CHECK: [invalid-ir]
func.func @entry(%arg0: tensor<2x1xf16>, %arg1: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %cst = arith.constant dense<4.000000e+00> : tensor<1x1xf16>
  %0 = linalg.matmul ins(%arg0, %cst : tensor<2x1xf16>, tensor<1x1xf16>) outs(%arg1 : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %new:4 = transform.structured.tile_reduction_using_forall %op by num_threads = [0, 0, 3] : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
