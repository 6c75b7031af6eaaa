// scf-for-loop-peeling: argument 1 differs in 1 of 4 elements; at [0, 0, 0] it is 61, but the source gives
//   93
// on fractional inputs, %arg0 = 61; the source rounds nothing
//
// Command: mlir-opt FILE '--scf-for-loop-peeling=peel-front skip-partial=false' (MLIR 24)
// Input: %arg0 = 61
// Input: %arg1 = [[[93, -58]], [[-99, -80]]]
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s '--pipeline=scf-for-loop-peeling{peel-front skip-partial=false}' --pool=none | FileCheck %s
// CHECK: [mismatch]
func.func @entry(%arg0: i16, %arg1: memref<2x1x2xi16>) {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %c-3 = arith.constant -3 : index
  %0 = arith.maxsi %c0, %c-3 : index
  scf.for %arg2 = %c0 to %0 step %c3 {
    memref.store %arg0, %arg1[%arg2, %c0, %arg2] : memref<2x1x2xi16>
  }
  return
}
