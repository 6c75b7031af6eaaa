// affine-loop-coalescing: the pass affine-loop-coalescing left IR that fails the verifier:
//   'affine.delinearize_index' op no basis element may be statically non-positive
//
// Command: mlir-opt FILE --affine-loop-coalescing (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=affine-loop-coalescing --pool=none | FileCheck %s
// CHECK: [invalid-ir]
func.func @entry(%arg0: memref<1x1xi32>, %arg1: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  scf.for %arg2 = %c0 to %c0 step %c1 {
    scf.for %arg3 = %c2 to %c1 step %c2 {
      memref.store %arg1, %arg0[%arg2, %arg2] : memref<1x1xi32>
    }
  }
  return
}
