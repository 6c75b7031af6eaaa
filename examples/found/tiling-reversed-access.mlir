// transform.structured.split: the pass transform-interpreter left IR that fails the verifier: expected
//   offsets to be non-negative, but got -1
//
// Command: mlir-opt FILE --transform-interpreter (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=transform-interpreter --pool=none | FileCheck %s
// CHECK: [invalid-ir]
#map = affine_map<(d0) -> (d0)>
#map1 = affine_map<(d0) -> (-d0 + 3)>
func.func @entry(%arg0: tensor<4xi32>) -> tensor<4xi32> {
  %0 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel"]} ins(%arg0, %arg0 : tensor<4xi32>, tensor<4xi32>) outs(%arg0 : tensor<4xi32>) {
  ^bb0(%in: i32, %in_0: i32, %out: i32):
    linalg.yield %in : i32
  } -> tensor<4xi32>
  return %0 : tensor<4xi32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %all = transform.structured.match ops{["linalg.generic"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.foreach %all : !transform.any_op {
    ^bb0(%op: !transform.any_op):
      transform.structured.split %op after 1 {dimension = 0} : !transform.any_op
    }
    transform.yield
  }
}
