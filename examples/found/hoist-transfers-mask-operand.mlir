// transform.structured.hoist_redundant_vector_transfers: argument 0 differs in 1 of 4 elements; at [0, 1] it
//   is 47, but the source gives 89
// on fractional inputs, %arg1 = 96; the source rounds nothing
//
// Command: mlir-opt FILE --transform-interpreter (MLIR 24)
// Input: %arg0 = [[-43, 59], [-74, -46]]
// Input: %arg1 = 96
// Expected: argument 0 = [[-43, 89], [-74, -46]]
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=transform-interpreter --pool=none | FileCheck %s
// CHECK: [mismatch]
func.func @entry(%arg0: memref<2x2xi64>, %arg1: i64) {
  %c9 = arith.constant 9 : index
  %cst = arith.constant dense<7> : vector<1xi64>
  %cst_0 = arith.constant dense<false> : vector<1xi1>
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c0 = arith.constant 0 : index
  scf.for %arg2 = %c2 to %c9 step %c1 {
    %0 = vector.transfer_read %arg0[%c0, %c1], %arg1, %cst_0 {in_bounds = [true]} : memref<2x2xi64>, vector<1xi64>
    %1 = arith.subi %0, %cst : vector<1xi64>
    vector.transfer_write %1, %arg0[%c0, %c1] {in_bounds = [true]} : vector<1xi64>, memref<2x2xi64>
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
