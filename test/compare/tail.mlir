// RUN: mlirguard check %s --shape 0=5,14
// RUN: sed 's/to %%columns/to %%whole/' %s > %t.mlir
// RUN: mlirguard check %s --against %t.mlir --shape 0=5,12
// RUN: %exits 1 mlirguard check %s --against %t.mlir --shape 0=5,14 2>&1 | FileCheck %s
// Sizes that mlirguard picks find the forgotten remainder too.
// RUN: %exits 1 mlirguard check %s --against %t.mlir

// CHECK: error: argument 0 differs in 10 of 70 elements
// CHECK: a tail, the last 2 along axis 1: all of [:, 12:14]
func.func @double(%m: memref<?x?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = memref.dim %m, %c0 : memref<?x?xf32>
  %columns = memref.dim %m, %c1 : memref<?x?xf32>
  %whole = affine.apply affine_map<()[n] -> (n floordiv 4 * 4)>()[%columns]
  affine.for %i = 0 to %rows {
    affine.for %j = 0 to %columns {
      %x = affine.load %m[%i, %j] : memref<?x?xf32>
      %y = arith.addf %x, %x : f32
      affine.store %y, %m[%i, %j] : memref<?x?xf32>
    }
  }
  return
}
