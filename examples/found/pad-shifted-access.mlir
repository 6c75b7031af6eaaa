// transform.structured.pad: the pass transform-interpreter left IR that fails the verifier: 'linalg.generic'
//   op inferred input/output operand #0 has shape's dimension #0 to be greater than or equal to 7, but found
//   6
//
// Command: mlir-opt FILE --transform-interpreter (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=transform-interpreter --pool=none | FileCheck %s
// CHECK: [invalid-ir]
#map = affine_map<(d0, d1) -> (d0 + 1, d1)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
func.func @entry(%arg0: tensor<6x2xi64>) -> tensor<5x2xi64> {
  %0 = tensor.empty() : tensor<5x2xi64>
  %1:2 = linalg.generic {indexing_maps = [#map, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<6x2xi64>) outs(%0, %0 : tensor<5x2xi64>, tensor<5x2xi64>) {
  ^bb0(%in: i64, %out: i64, %out_0: i64):
    linalg.yield %in, %in : i64, i64
  } -> (tensor<5x2xi64>, tensor<5x2xi64>)
  return %1#0 : tensor<5x2xi64>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %all = transform.structured.match ops{["linalg.generic"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.foreach %all : !transform.any_op {
    ^bb0(%op: !transform.any_op):
      %new:3 = transform.structured.pad %op pad_to_multiple_of [2] {padding_values = [1 : i64, 1 : i64, 1 : i64], padding_dimensions = [0]} : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    }
    transform.yield
  }
}
