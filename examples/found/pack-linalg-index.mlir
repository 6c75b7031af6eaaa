// transform.structured.pack: result 0 differs in 1 of 2 elements; at [1] it is 3, but the source gives 1
// on fractional inputs; the source rounds nothing
//
// Command: mlir-opt FILE --transform-interpreter (MLIR 24)
// Input: %arg0 = [-43, 60]
// Expected: result 0 = [3, 1]
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=transform-interpreter --pool=none | FileCheck %s
// CHECK: [mismatch]
#map = affine_map<(d0) -> (d0)>
func.func @entry(%arg0: tensor<2xi32>) -> tensor<2xi32> {
  %cst = arith.constant dense<[3, 1, 1, -3, 1, 3, -2147483648, 5, -1]> : tensor<9xi32>
  %0 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel"]} outs(%arg0 : tensor<2xi32>) {
  ^bb0(%out: i32):
    %1 = linalg.index 0 : index
    %extracted = tensor.extract %cst[%1] : tensor<9xi32>
    linalg.yield %extracted : i32
  } -> tensor<2xi32>
  return %0 : tensor<2xi32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.generic"]} in %root : (!transform.any_op) -> !transform.any_op
    %new:1 = transform.structured.pack %op packed_sizes = [3] : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
