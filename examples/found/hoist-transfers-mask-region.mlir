// transform.structured.hoist_redundant_vector_transfers: argument 0 differs in 1 of 21 elements; at [0, 1]
//   it is 0, but the source gives -3
// on exact inputs, %arg0 of shape 7x3; the source rounds nothing
//
// Command: mlir-opt FILE --transform-interpreter (MLIR 24)
// Input: %arg0 = [[-1, -3, 1], [-2, -1, 0], [-1, -3, 2], [0, 3, -1], [2, 1, -2], [-1, 0, -3], [-1, 2, -3]]
// Input: %arg1 = [False, True]
// Expected: argument 0 = [[-1, -3, 0], [-2, -1, 0], [-1, -3, 2], [0, 3, -1], [2, 1, -2], [-1, 0, -3], [-1, 2, -3]]
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=transform-interpreter --pool=none | FileCheck %s
// CHECK: [mismatch]
func.func @entry(%arg0: memref<?x3xi32>, %arg1: vector<2xi1>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  scf.for %arg2 = %c0 to %c2 step %c1 {
    %c1_i32 = arith.constant 1 : i32
    %0 = vector.transfer_read %arg0[%c0, %c1], %c1_i32 {in_bounds = [true]} : memref<?x3xi32>, vector<2xi32>
    %1 = arith.subi %0, %0 : vector<2xi32>
    vector.mask %arg1 { vector.transfer_write %1, %arg0[%c0, %c1] {in_bounds = [true]} : vector<2xi32>, memref<?x3xi32> } : vector<2xi1>
  }
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %new:1 = transform.structured.hoist_redundant_vector_transfers %op {verify_non_zero_trip} : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
