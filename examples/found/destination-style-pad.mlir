// transform.structured.rewrite_in_destination_passing_style: the pass transform-interpreter left IR that
//   fails the verifier: 'arith.constant' op attribute 'value' failed to satisfy constraint: TypedAttr
//   instance
//
// Command: mlir-opt FILE --transform-interpreter (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=transform-interpreter --pool=none | FileCheck %s
// CHECK: [invalid-ir]
func.func @entry(%arg0: tensor<2x2xi32>, %arg1: i32) -> tensor<2x?xi32> {
  %c0 = arith.constant 0 : index
  %padded = tensor.pad %arg0 nofold low[0, 0] high[0, %c0] {
  ^bb0(%arg2: index, %arg3: index):
    tensor.yield %arg1 : i32
  } : tensor<2x2xi32> to tensor<2x?xi32>
  return %padded : tensor<2x?xi32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["tensor.pad"]} in %root : (!transform.any_op) -> !transform.any_op
    %new:1 = transform.structured.rewrite_in_destination_passing_style %op : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
