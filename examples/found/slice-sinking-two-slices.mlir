// transform.apply_patterns.linalg.extract_slice_sinking: the pass transform-interpreter crashed: it died
//   with SIGSEGV
//
// Command: mlir-opt FILE --transform-interpreter (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=transform-interpreter --pool=none | FileCheck %s
// CHECK: [pass-crash]
#map = affine_map<(d0, d1, d2) -> (d0, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d2, d1)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1)>
func.func @entry(%arg0: tensor<?x1xi8>, %arg1: tensor<1x1xi32>) -> tensor<1x1xi32> {
  %cst = arith.constant dense<0> : tensor<1x1xi8>
  %c0 = arith.constant 0 : index
  %extracted_slice = tensor.extract_slice %arg0[%c0, 0] [1, 1] [1, 1] : tensor<?x1xi8> to tensor<1x1xi8>
  %extracted_slice_0 = tensor.extract_slice %cst[0, 0] [1, 1] [1, 1] : tensor<1x1xi8> to tensor<1x1xi8>
  %0 = linalg.generic {indexing_maps = [#map, #map1, #map2], iterator_types = ["parallel", "parallel", "reduction"]} ins(%extracted_slice, %extracted_slice_0 : tensor<1x1xi8>, tensor<1x1xi8>) outs(%arg1 : tensor<1x1xi32>) {
  ^bb0(%in: i8, %in_1: i8, %out: i32):
    linalg.yield %out : i32
  } -> tensor<1x1xi32>
  return %0 : tensor<1x1xi32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %op { transform.apply_patterns.linalg.extract_slice_sinking } : !transform.any_op
    transform.yield
  }
}
