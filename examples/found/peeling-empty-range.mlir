// scf-for-loop-peeling: argument 0 differs in 2 of 4 elements; the worst, at [0, 0], is -80, but the source
//   gives -43
// wrong: one row: all of [0, :]
// on fractional inputs; the source rounds nothing
//
// Command: mlir-opt FILE --scf-for-loop-peeling=skip-partial=false (MLIR 24)
// Input: %arg0 = [[-43, 59], [-74, -46]]
// Input: %arg1 = [-80, 95]
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s '--pipeline=scf-for-loop-peeling{skip-partial=false}' --pool=none | FileCheck %s
// CHECK: [mismatch]
func.func @entry(%arg0: memref<2x2xi32>, %arg1: vector<2xi32>) {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %c-1 = arith.constant -1 : index
  scf.for %arg2 = %c0 to %c-1 step %c3 {
    %cst = arith.constant dense<true> : vector<2xi1>
    vector.transfer_write %arg1, %arg0[%c0, %c0], %cst {in_bounds = [true]} : vector<2xi32>, memref<2x2xi32>
  }
  return
}
