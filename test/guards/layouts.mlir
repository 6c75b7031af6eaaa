// This function takes any strides, but reads its argument as if it were dense.
// RUN: %exits 1 mlirguard check %examples/guards/row_sums.mlir --against %s | FileCheck %s --check-prefix=ASSUMED
// ASSUMED: error: {{.*}}transposed arguments{{.*}} [layout]

// The caller's strides are a fault only where the compiled signature rules them out.
// RUN: mlirguard check %examples/guards/row_sums.mlir --arg-strides 0=1,3 --pipeline strided
// RUN: %exits 1 mlirguard check %examples/guards/row_sums.mlir --arg-strides 0=1,3 | FileCheck %s --check-prefix=CALLER
// CALLER: error: the caller passes argument %m with strides [1, 3], but the compiled signature assumes [4, 1]{{.*}} [layout]

func.func @row_sums(%m: memref<3x4xf32, strided<[?, ?], offset: ?>>) -> memref<3xf32> {
  %zero = arith.constant 0.0 : f32
  %dense = memref.reinterpret_cast %m to offset: [0], sizes: [3, 4], strides: [4, 1]
      : memref<3x4xf32, strided<[?, ?], offset: ?>> to memref<3x4xf32>
  %sums = memref.alloc() : memref<3xf32>
  linalg.fill ins(%zero : f32) outs(%sums : memref<3xf32>)
  linalg.reduce { arith.addf } ins(%dense : memref<3x4xf32>) outs(%sums : memref<3xf32>) dimensions = [1]
  return %sums : memref<3xf32>
}
