// An overrun is found although the results are right. With a mask, the same store passes.
// RUN: %exits 1 mlirguard check %examples/guards/clear.mlir --against %examples/guards/overrun.mlir --keep-going | FileCheck %s
// RUN: mlirguard check %examples/guards/clear.mlir --against %s

// CHECK: overrun.mlir:8:5: error: vector.store writes 8 bytes past the end of %sums{{.*}} [out-of-bounds]
// CHECK: overrun.mlir:6:11: note: %sums is allocated here
func.func @clear(%rows: index) -> memref<?x14xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zeros = arith.constant dense<0.0> : vector<16xf32>
  %mask = vector.constant_mask [14] : vector<16xi1>
  %sums = memref.alloc(%rows) : memref<?x14xf32>
  scf.for %row = %c0 to %rows step %c1 {
    vector.maskedstore %sums[%row, %c0], %mask, %zeros : memref<?x14xf32>, vector<16xi1>, vector<16xf32>
  }
  return %sums : memref<?x14xf32>
}
