// affine-super-vectorize: ub.poison makes poison, and that poison reaches argument 0 at [1, 4], where the
//   source gives -18
// on fractional inputs
//
// Command: mlir-opt FILE --affine-super-vectorize=virtual-vector-size=4 (MLIR 24)
// Input: %arg0 = [[-51, -48, -75, 93, 25], [13, 8, 99, -77, -18], [-66, -68, 20, -53, -27], [36, 73, 38, 54, 5], [-49, -61, -80, -78, 74], [-86, 26, -30, -47, 12]]
// Expected: argument 0 = [[-51, -48, -75, 93, 25], [13, 20, -53, -27, -18], [-66, 38, 54, 5, -27], [36, -80, -78, 74, 5], [-49, -30, -47, 12, 74], [-86, 26, -30, -47, 12]]
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s '--pipeline=affine-super-vectorize{virtual-vector-size=4}' --pool=none | FileCheck %s
// CHECK: [broken-promise]
func.func @entry(%arg0: memref<6x5xi32>) {
  affine.for %arg1 = 1 to 5 {
    affine.for %arg2 = 1 to 4 {
      %0 = affine.load %arg0[%arg1 + 1, %arg2 + 1] : memref<6x5xi32>
      affine.store %0, %arg0[%arg1, %arg2] : memref<6x5xi32>
    }
  }
  return
}
