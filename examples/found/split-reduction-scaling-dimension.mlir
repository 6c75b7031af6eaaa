// transform.structured.split_reduction: the pass transform-interpreter left IR that fails the verifier:
//   'linalg.generic' op inferred input/output operand #3 has shape's dimension #1 to be 2, but found 1
//
// Command: mlir-opt FILE --transform-interpreter (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=transform-interpreter --pool=none | FileCheck %s
// CHECK: [invalid-ir]
#map = affine_map<(d0, d1, d2) -> (d0, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d2, d1)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1)>
func.func @entry(%arg0: tensor<1x2xf16>, %arg1: tensor<1x2xf32>, %arg2: f32) -> tensor<1x2xf32> {
  %cst = arith.constant dense<-5.000000e-01> : tensor<2x2xf16>
  %0 = linalg.generic {indexing_maps = [#map, #map1, #map2], iterator_types = ["parallel", "parallel", "reduction"]} ins(%arg0, %cst : tensor<1x2xf16>, tensor<2x2xf16>) outs(%arg1 : tensor<1x2xf32>) {
  ^bb0(%in: f16, %in_0: f16, %out: f32):
    %1 = arith.addf %out, %arg2 : f32
    linalg.yield %1 : f32
  } -> tensor<1x2xf32>
  return %0 : tensor<1x2xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %all = transform.structured.match ops{["linalg.generic"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.foreach %all : !transform.any_op {
    ^bb0(%op: !transform.any_op):
      %new:4 = transform.structured.split_reduction %op {split_factor = 2, insert_split_dimension = 0, use_scaling_algorithm} : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
    }
    transform.yield
  }
}
