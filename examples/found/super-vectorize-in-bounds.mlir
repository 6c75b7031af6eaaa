// affine-super-vectorize: argument 0 differs in 2 of 16 elements; the worst, at [3, 0], is 96, but the
//   source gives -85
// wrong: all of [2:4, 0]
// on fractional inputs, %arg1 = 96; the source rounds nothing
//
// Command: mlir-opt FILE --affine-super-vectorize=virtual-vector-size=4 (MLIR 24)
// Input: %arg0 = [[-25, 35, -45, -58], [49, -49, -75, -43], [47, -78, -47, 29], [-85, 16, 88, 13]]
// Input: %arg1 = 96
// Expected: argument 0 = [[-25, 35, -45, -58], [49, 96, 96, 96], [47, 96, 96, 96], [-85, 16, 88, 13]]
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s '--pipeline=affine-super-vectorize{virtual-vector-size=4}' --pool=none | FileCheck %s
// CHECK: [mismatch]
func.func @entry(%arg0: memref<4x4xi32>, %arg1: i32) {
  affine.for %arg2 = 1 to 3 {
    affine.for %arg3 = 1 to 4 {
      affine.store %arg1, %arg0[%arg2, %arg3] : memref<4x4xi32>
    }
  }
  return
}
