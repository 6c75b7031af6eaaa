// linalg-specialize-generic-ops: argument 2 differs in 1 of 2 elements; at [0, 0] it is true, but the source
//   gives false
// on fractional inputs; the source rounds nothing
//
// Command: mlir-opt FILE --linalg-specialize-generic-ops (MLIR 24)
// Input: %arg0 = [[True, True]]
// Input: %arg1 = [[True, True], [True, True]]
// Input: %arg2 = [[False, True]]
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=linalg-specialize-generic-ops --pool=none | FileCheck %s
// CHECK: [mismatch]
#map = affine_map<(d0, d1, d2) -> (d0, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d2, d1)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1)>
func.func @entry(%arg0: memref<1x2xi1>, %arg1: memref<2x2xi1>, %arg2: memref<1x2xi1>) {
  linalg.generic {indexing_maps = [#map, #map1, #map2], iterator_types = ["parallel", "parallel", "reduction"]} ins(%arg0, %arg1 : memref<1x2xi1>, memref<2x2xi1>) outs(%arg2 : memref<1x2xi1>) {
  ^bb0(%in: i1, %in_0: i1, %out: i1):
    %0 = arith.muli %in, %in_0 : i1
    %1 = arith.addi %out, %0 : i1
    linalg.yield %1 : i1
  }
  return
}
