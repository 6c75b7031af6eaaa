// affine-loop-invariant-code-motion: argument 1 differs in 1 of 2 elements; at [1] it is
//   0.15310205759470072, but the source gives 0.044576761663547133
// on fractional inputs; the source rounds nothing
//
// Command: mlir-opt FILE --affine-loop-invariant-code-motion (MLIR 24)
// Input: %arg0 = [0.23477383894910575, 0.15310205759470072]
// Input: %arg1 = [-1.3916354779409066, 0.04457676166354713]
// Expected: argument 0 = [0.15310205759470072, 0.04457676166354713]
// Expected: argument 1 = [0.15310205759470072, 0.04457676166354713]
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=affine-loop-invariant-code-motion --pool=none | FileCheck %s
// CHECK: [mismatch]
func.func @entry(%arg0: memref<2xf64>, %arg1: memref<2xf64>) {
  affine.for %arg2 = 0 to 2 {
    %0 = affine.load %arg0[1] : memref<2xf64>
    %cast = memref.cast %arg0 : memref<2xf64> to memref<2xf64>
    memref.copy %arg1, %cast : memref<2xf64> to memref<2xf64>
    affine.store %0, %arg1[%arg2] : memref<2xf64>
  }
  return
}
