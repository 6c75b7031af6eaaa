// canonicalize: %alloc is never freed
// path: when %arg0 is 1
//
// Command: mlir-opt FILE --canonicalize (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=canonicalize --pool=none | FileCheck %s
// CHECK: [leak]
func.func @entry(%arg0: i32, %arg1: memref<2xi8>) {
  cf.switch %arg0 : i32, [
    default: ^bb1,
    0: ^bb3,
    1: ^bb2,
    2: ^bb1
  ]
^bb1:  // 2 preds: ^bb0, ^bb0
  cf.br ^bb3
^bb2:  // pred: ^bb0
  %alloc = memref.alloc() : memref<2xi8>
  memref.copy %arg1, %alloc : memref<2xi8> to memref<2xi8>
  %0 = memref.realloc %alloc : memref<2xi8> to memref<2xi8>
  memref.dealloc %0 : memref<2xi8>
  cf.br ^bb3
^bb3:  // 3 preds: ^bb0, ^bb1, ^bb2
  return
}
