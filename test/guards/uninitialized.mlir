// The sums start from whatever the fresh buffer holds.
// RUN: %exits 1 mlirguard check %examples/guards/row_sums.mlir --against %s | FileCheck %s
// CHECK: error: {{.*}} [uninitialized-read]
func.func @row_sums(%m: memref<3x4xf32>) -> memref<3xf32> {
  %sums = memref.alloc() : memref<3xf32>
  linalg.reduce { arith.addf } ins(%m : memref<3x4xf32>) outs(%sums : memref<3xf32>) dimensions = [1]
  return %sums : memref<3xf32>
}
