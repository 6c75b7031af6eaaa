// transform.structured.split_reduction: the pass transform-interpreter left IR that fails the verifier:
//   'tensor.empty' op incorrect number of dynamic sizes, has 0, expected 1
//
// Command: mlir-opt FILE --transform-interpreter (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=transform-interpreter --pool=none | FileCheck %s
// CHECK: [invalid-ir]
#map = affine_map<(d0, d1, d2) -> (d0, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d1, d2)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1)>
func.func @entry(%arg0: tensor<?x2xi1>, %arg1: tensor<?x2xi1>, %arg2: tensor<?x2xi1>) -> tensor<?x2xi1> {
  %0 = linalg.generic {indexing_maps = [#map, #map1, #map2], iterator_types = ["parallel", "parallel", "reduction"]} ins(%arg0, %arg1 : tensor<?x2xi1>, tensor<?x2xi1>) outs(%arg2 : tensor<?x2xi1>) {
  ^bb0(%in: i1, %in_0: i1, %out: i1):
    %1 = arith.addi %out, %in : i1
    linalg.yield %1 : i1
  } -> tensor<?x2xi1>
  return %0 : tensor<?x2xi1>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %all = transform.structured.match ops{["linalg.generic"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.foreach %all : !transform.any_op {
    ^bb0(%op: !transform.any_op):
      %new:4 = transform.structured.split_reduction %op {split_factor = 2, insert_split_dimension = 0} : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
    }
    transform.yield
  }
}
