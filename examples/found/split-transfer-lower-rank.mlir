// transform.apply_patterns.vector.split_transfer_full_partial: the pass transform-interpreter hangs: it did
//   not end in 4 s
//
// Command: mlir-opt FILE --transform-interpreter (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=transform-interpreter --pool=none --timeout=4.0 | FileCheck %s
// CHECK: ran out of time
func.func @entry(%arg0: memref<2x2x2xf16>, %arg1: vector<2x2xf16>) {
  %c1 = arith.constant 1 : index
  vector.transfer_write %arg1, %arg0[%c1, %c1, %c1] : vector<2x2xf16>, memref<2x2x2xf16>
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %op { transform.apply_patterns.vector.split_transfer_full_partial split_transfer_strategy = "vector-transfer" } : !transform.any_op
    transform.yield
  }
}
