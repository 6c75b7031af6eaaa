// transform.apply_patterns.memref.extract_address_computations: the pass transform-interpreter left IR that
//   fails the verifier: 'vector.mask' op expects only one operation to mask
//
// Command: mlir-opt FILE --transform-interpreter (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=transform-interpreter --pool=none | FileCheck %s
// CHECK: [invalid-ir]
func.func @entry(%arg0: memref<2x8xf32>, %arg1: vector<8xf32>) {
  %cst = arith.constant dense<[true, true, true, true, false, true, true, true]> : vector<8xi1>
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  vector.mask %cst { vector.transfer_write %arg1, %arg0[%c1, %c0] {in_bounds = [true]} : vector<8xf32>, memref<2x8xf32> } : vector<8xi1>
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %op { transform.apply_patterns.memref.extract_address_computations } : !transform.any_op
    transform.yield
  }
}
