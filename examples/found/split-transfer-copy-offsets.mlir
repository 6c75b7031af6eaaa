// transform.apply_patterns.vector.split_transfer_full_partial: memref.copy reads up to 4 bytes past the end
//   of the buffer from line 1, which has 8 bytes: the access covers offsets 8 to 11
//
// Command: mlir-opt FILE --transform-interpreter (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=transform-interpreter --pool=none | FileCheck %s
// CHECK: [out-of-bounds]
func.func @entry(%arg0: memref<3xf32>, %arg1: vector<2xf32>) {
  %c2 = arith.constant 2 : index
  vector.transfer_write %arg1, %arg0[%c2] : vector<2xf32>, memref<3xf32>
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %op { transform.apply_patterns.vector.split_transfer_full_partial split_transfer_strategy = "linalg-copy" } : !transform.any_op
    transform.yield
  }
}
