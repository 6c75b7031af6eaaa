// transform.structured.tile_using_for: the pass transform-interpreter left IR that fails the verifier: type
//   of return operand 0 ('tensor<6xi32>') doesn't match function result type ('tensor<?xi32>') in function
//   @entry
//
// Command: mlir-opt FILE --transform-interpreter (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=transform-interpreter --pool=none | FileCheck %s
// CHECK: [invalid-ir]
func.func @entry(%arg0: i32, %arg1: tensor<2xi32>) -> tensor<?xi32> {
  %c2 = arith.constant 2 : index
  %padded = tensor.pad %arg1 nofold low[2] high[%c2] {
  ^bb0(%arg2: index):
    tensor.yield %arg0 : i32
  } : tensor<2xi32> to tensor<?xi32>
  return %padded : tensor<?xi32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %all = transform.structured.match ops{["tensor.pad"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.foreach %all : !transform.any_op {
    ^bb0(%op: !transform.any_op):
      %new:2 = transform.structured.tile_using_for %op tile_sizes [1] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    }
    transform.yield
  }
}
