// fold-memref-alias-ops: the pass fold-memref-alias-ops left IR that fails the verifier: expected result
//   type to be 'memref<1xi32, strided<[1]>>' or a rank-reduced version. (mismatch of result layout), but got
//   'memref<i32, strided<[], offset: ?>>'
//
// Command: mlir-opt FILE --fold-memref-alias-ops (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=fold-memref-alias-ops --pool=none | FileCheck %s
// CHECK: [invalid-ir]
func.func @entry(%arg0: memref<2xi32>, %arg1: memref<i32>) {
  %subview = memref.subview %arg0[0] [1] [1] : memref<2xi32> to memref<1xi32, strided<[1]>>
  %c0 = arith.constant 0 : index
  %subview_0 = memref.subview %subview[%c0] [1] [1] : memref<1xi32, strided<[1]>> to memref<i32, strided<[], offset: ?>>
  memref.copy %subview_0, %arg1 : memref<i32, strided<[], offset: ?>> to memref<i32>
  return
}
