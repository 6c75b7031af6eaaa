// affine-loop-unroll: result 0 is 157, but the source gives 61
// on fractional inputs, %arg0 = 61, %arg1 = 96; the source rounds nothing
//
// Command: mlir-opt FILE --affine-loop-unroll=unroll-factor=2 (MLIR 24)
// Input: %arg0 = 61
// Input: %arg1 = 96
// Expected: result 0 = 61
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s '--pipeline=affine-loop-unroll{unroll-factor=2}' --pool=none | FileCheck %s
// CHECK: [mismatch]
func.func @entry(%arg0: i32, %arg1: i32) -> i32 {
  %0 = affine.for %arg2 = 0 to 1 iter_args(%arg3 = %arg0) -> (i32) {
    %1:3 = affine.for %arg4 = 0 to 3 iter_args(%arg5 = %arg3, %arg6 = %arg3, %arg7 = %arg0) -> (i32, i32, i32) {
      %2 = arith.addi %arg7, %arg5 : i32
      affine.yield %arg5, %2, %arg1 : i32, i32, i32
    }
    affine.yield %1#0 : i32
  }
  return %0 : i32
}
