// affine-loop-fusion: the pass affine-loop-fusion crashed: it died with SIGSEGV
//
// Command: mlir-opt FILE '--affine-loop-fusion=mode=sibling maximal' (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s '--pipeline=affine-loop-fusion{mode=sibling maximal}' --pool=none | FileCheck %s
// CHECK: [pass-crash]
func.func @entry(%arg0: memref<3xi32>, %arg1: memref<3xi32>, %arg2: memref<3xi32>, %arg3: memref<3xi32>, %arg4: i32) {
  %c1 = arith.constant 1 : index
  affine.for %arg5 = 0 to 2 {
    affine.for %arg6 = 0 to 3 {
      memref.copy %arg0, %arg3 : memref<3xi32> to memref<3xi32>
      affine.store %arg4, %arg2[2] : memref<3xi32>
    }
    affine.for %arg6 = 0 to 3 {
      %0 = affine.load %arg2[%arg5] : memref<3xi32>
      memref.store %0, %arg1[%c1] : memref<3xi32>
    }
  }
  return
}
