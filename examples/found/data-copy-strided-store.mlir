// affine-data-copy-generate: an output depends on memory that nothing wrote: argument 0 differs in 7 of 16
//   elements; the worst, at [2, 1], is 1532713819, but the source gives -78
// wrong: part of [0:3, 1:4]
// on fractional inputs, %arg1 = 96; the source rounds nothing
//
// Command: mlir-opt FILE '--affine-data-copy-generate=generate-dma=false fast-mem-space=0' (MLIR 24)
// Input: %arg0 = [[-25, 35, -45, -58], [49, -49, -75, -43], [47, -78, -47, 29], [-85, 16, 88, 13]]
// Input: %arg1 = 96
// Expected: argument 0 = [[96, 35, -45, -58], [96, -49, -75, 96], [96, -78, -47, 96], [-85, 16, 88, 13]]
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s '--pipeline=affine-data-copy-generate{generate-dma=false fast-mem-space=0}' --pool=none | FileCheck %s
// CHECK: [uninitialized-read]
#map = affine_map<(d0) -> (d0 + 1)>
func.func @entry(%arg0: memref<4x4xi32>, %arg1: i32) {
  affine.for %arg2 = 0 to 5 {
    affine.for %arg3 = 0 to #map(%arg2) step 3 {
      affine.store %arg1, %arg0[%arg2 floordiv 2, %arg3] : memref<4x4xi32>
    }
  }
  return
}
