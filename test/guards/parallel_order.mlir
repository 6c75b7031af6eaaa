// RUN: %exits 1 mlirguard check %s | FileCheck %s
// CHECK: error: affine.load reads element 1 of argument %m in iteration 0, and affine.store writes it in iteration 1; nothing orders the two [race]
// CHECK: fail: {{.*}} @shift_in_place
// CHECK: pass: {{.*}} @shift_apart

func.func @shift_in_place(%m: memref<8xi32>) {
  affine.parallel (%i) = (0) to (7) {
    %v = affine.load %m[%i + 1] : memref<8xi32>
    affine.store %v, %m[%i] : memref<8xi32>
  }
  return
}

func.func @shift_apart(%m: memref<8xi32>, %out: memref<7xi32>) {
  affine.parallel (%i) = (0) to (7) {
    %v = affine.load %m[%i + 1] : memref<8xi32>
    affine.store %v, %out[%i] : memref<7xi32>
  }
  return
}
