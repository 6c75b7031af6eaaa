// affine-data-copy-generate: affine.vector_store writes up to 4 bytes past the end of %0, which has 4 bytes:
//   the access covers offsets 4 to 7
//
// Command: mlir-opt FILE '--affine-data-copy-generate=generate-dma=false fast-mem-space=0' (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s '--pipeline=affine-data-copy-generate{generate-dma=false fast-mem-space=0}' --pool=none | FileCheck %s
// CHECK: [out-of-bounds]
func.func @entry(%arg0: memref<2xf32>, %arg1: vector<1xf32>, %arg2: memref<2xf32>) {
  %c0 = arith.constant 0 : index
  affine.for %arg3 = 0 to 1 {
    %0 = affine.load %arg0[0] : memref<2xf32>
    memref.store %0, %arg2[%c0] : memref<2xf32>
    affine.for %arg4 = 0 to 1 {
      affine.for %arg5 = 0 to 1 step 3 {
        affine.vector_store %arg1, %arg0[-%arg3 + 1] : memref<2xf32>, vector<1xf32>
      }
    }
  }
  return
}
