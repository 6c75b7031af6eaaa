// transform.structured.insert_slice_to_copy: the pass transform-interpreter left IR that fails the verifier:
//   'linalg.copy' op expected operand #0 rank (2) to match the result rank of indexing_map (3)
//
// Command: mlir-opt FILE --transform-interpreter (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=transform-interpreter --pool=none | FileCheck %s
// CHECK: [invalid-ir]
func.func @entry(%arg0: tensor<3x3x2xi32>, %arg1: tensor<1x2xi32>) -> tensor<3x3x2xi32> {
  %inserted_slice = tensor.insert_slice %arg1 into %arg0[0, 2, 0] [1, 1, 2] [1, 1, 1] : tensor<1x2xi32> into tensor<3x3x2xi32>
  return %inserted_slice : tensor<3x3x2xi32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %all = transform.structured.match ops{["tensor.insert_slice"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.foreach %all : !transform.any_op {
    ^bb0(%op: !transform.any_op):
      %new:1 = transform.structured.insert_slice_to_copy %op : (!transform.any_op) -> !transform.any_op
    }
    transform.yield
  }
}
