// affine-loop-coalescing: result 0 is 61, but the source gives 5
// on fractional inputs, %arg0 = 61, %arg1 = 96; the source rounds nothing
//
// Command: mlir-opt FILE --affine-loop-coalescing (MLIR 24)
// Input: %arg0 = 61
// Input: %arg1 = 96
// Expected: result 0 = 5
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=affine-loop-coalescing --pool=none | FileCheck %s
// CHECK: [mismatch]
func.func @entry(%arg0: i32, %arg1: i32) -> i32 {
  %c5_i32 = arith.constant 5 : i32
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %c4 = arith.constant 4 : index
  %c3 = arith.constant 3 : index
  %0:2 = scf.for %arg2 = %c0 to %c5 step %c1 iter_args(%arg3 = %c5_i32, %arg4 = %c5_i32) -> (i32, i32) {
    %1:2 = scf.for %arg5 = %c0 to %c4 step %c3 iter_args(%arg6 = %arg3, %arg7 = %arg4) -> (i32, i32) {
      %2 = arith.cmpi ne, %arg7, %arg6 : i32
      %3 = scf.if %2 -> (i32) {
        scf.yield %arg3 : i32
      } else {
        scf.yield %arg0 : i32
      }
      scf.yield %3, %arg1 : i32, i32
    }
    scf.yield %1#0, %1#1 : i32, i32
  }
  return %0#0 : i32
}
