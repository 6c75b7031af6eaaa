// affine-loop-unroll-jam: result 0 is 61, but the source gives -183
// on fractional inputs, %arg0 = 61; the source rounds nothing
//
// Command: mlir-opt FILE --affine-loop-unroll-jam=unroll-jam-factor=2 (MLIR 24)
// Input: %arg0 = 61
// Expected: result 0 = -183
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s '--pipeline=affine-loop-unroll-jam{unroll-jam-factor=2}' --pool=none | FileCheck %s
// CHECK: [mismatch]
func.func @entry(%arg0: i32) -> i32 {
  %0:2 = affine.for %arg1 = 0 to 2 iter_args(%arg2 = %arg0, %arg3 = %arg0) -> (i32, i32) {
    %1:2 = affine.for %arg4 = 0 to 3 iter_args(%arg5 = %arg2, %arg6 = %arg3) -> (i32, i32) {
      %2 = arith.subi %arg5, %arg6 : i32
      affine.yield %arg6, %2 : i32, i32
    }
    affine.yield %1#0, %1#1 : i32, i32
  }
  return %0#0 : i32
}
