// transform.structured.split_reduction: the pass transform-interpreter left IR that fails the verifier:
//   'tensor.expand_shape' op operand #0 must be ranked tensor of any non-token type values, but got
//   'memref<2x2xi32>'
//
// Command: mlir-opt FILE --transform-interpreter (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=transform-interpreter --pool=none | FileCheck %s
// CHECK: [invalid-ir]
#map = affine_map<(d0, d1, d2) -> (d0, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d2, d1)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1)>
func.func @entry(%arg0: memref<2x2xi32>, %arg1: memref<2x1xi32>, %arg2: memref<2x1xi32>, %arg3: i32) {
  linalg.generic {indexing_maps = [#map, #map1, #map2], iterator_types = ["parallel", "parallel", "reduction"]} ins(%arg0, %arg1 : memref<2x2xi32>, memref<2x1xi32>) outs(%arg2 : memref<2x1xi32>) {
  ^bb0(%in: i32, %in_0: i32, %out: i32):
    %0 = arith.addi %out, %arg3 : i32
    linalg.yield %0 : i32
  }
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.generic"]} in %root : (!transform.any_op) -> !transform.any_op
    %new:4 = transform.structured.split_reduction %op {split_factor = 2, insert_split_dimension = 0, inner_parallel} : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
