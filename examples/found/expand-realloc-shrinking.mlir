// expand-realloc: the pass expand-realloc left IR that fails the verifier: slice along dimension 0 runs out-
//   of-bounds: 2 >= 2
//
// Command: mlir-opt FILE --expand-realloc (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=expand-realloc --pool=none | FileCheck %s
// CHECK: [invalid-ir]
func.func @entry(%arg0: memref<3xf32>) {
  %alloc = memref.alloc() : memref<3xf32>
  memref.copy %arg0, %arg0 : memref<3xf32> to memref<3xf32>
  %0 = memref.realloc %alloc : memref<3xf32> to memref<2xf32>
  memref.dealloc %0 : memref<2xf32>
  return
}
