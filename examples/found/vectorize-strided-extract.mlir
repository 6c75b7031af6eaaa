// transform.structured.vectorize: result 0 differs in 2 of 3 elements; the worst, at [2], is -49, but the
//   source gives 48
// wrong: a tail, the last 2 along axis 0: all of [1:3]
// on fractional inputs; the source rounds nothing
//
// Command: mlir-opt FILE --transform-interpreter (MLIR 24)
// Input: %arg0 = [[-43, -78, 30, -75, -85], [50, -24, 14, -47, 89], [-58, 36, -49, -44, 48]]
// Expected: result 0 = [-58, -49, 48]
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=transform-interpreter --pool=none | FileCheck %s
// CHECK: [mismatch]
#map = affine_map<(d0) -> (d0)>
func.func @entry(%arg0: tensor<3x5xi32>) -> tensor<3xi32> {
  %c2 = arith.constant 2 : index
  %0 = tensor.empty() : tensor<3xi32>
  %1 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel"]} outs(%0 : tensor<3xi32>) {
  ^bb0(%out: i32):
    %2 = linalg.index 0 : index
    %3 = arith.addi %2, %2 : index
    %extracted = tensor.extract %arg0[%c2, %3] : tensor<3x5xi32>
    linalg.yield %extracted : i32
  } -> tensor<3xi32>
  return %1 : tensor<3xi32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.generic"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.structured.vectorize %op {vectorize_nd_extract} : !transform.any_op
    transform.yield
  }
}
