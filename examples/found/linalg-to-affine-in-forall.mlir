// convert-linalg-to-affine-loops: the pass convert-linalg-to-affine-loops left IR that fails the verifier:
//   'affine.for' op operand cannot be used as a dimension id
//
// Command: mlir-opt FILE --convert-linalg-to-affine-loops (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=convert-linalg-to-affine-loops --pool=none | FileCheck %s
// CHECK: [invalid-ir]
#map = affine_map<(d0) -> (d0 * -2 + 6, 2)>
#map1 = affine_map<(d0) -> (0, d0)>
#map2 = affine_map<(d0) -> (d0 * 3)>
#map3 = affine_map<(d0) -> (d0 * 2)>
#map4 = affine_map<(d0, d1, d2) -> (d0, d2)>
#map5 = affine_map<(d0, d1, d2) -> (d1, d2)>
#map6 = affine_map<(d0, d1, d2) -> (d1, d0)>
func.func @entry(%arg0: memref<6x2xi32>, %arg1: memref<6x6xi32>) {
  scf.forall (%arg2, %arg3) in (2, 4) {
    %0 = affine.min #map(%arg3)
    %1 = affine.max #map1(%0)
    %2 = affine.apply #map2(%arg2)
    %3 = affine.apply #map3(%arg3)
    %4 = affine.apply #map3(%arg3)
    %5 = affine.apply #map2(%arg2)
    %subview = memref.subview %arg0[%2, 0] [3, 2] [1, 1] : memref<6x2xi32> to memref<3x2xi32, strided<[2, 1], offset: ?>>
    %subview_0 = memref.subview %arg0[%3, 0] [%1, 2] [1, 1] : memref<6x2xi32> to memref<?x2xi32, strided<[2, 1], offset: ?>>
    %subview_1 = memref.subview %arg1[%4, %5] [%1, 3] [1, 1] : memref<6x6xi32> to memref<?x3xi32, strided<[6, 1], offset: ?>>
    linalg.generic {indexing_maps = [#map4, #map5, #map6], iterator_types = ["parallel", "parallel", "reduction"]} ins(%subview, %subview_0 : memref<3x2xi32, strided<[2, 1], offset: ?>>, memref<?x2xi32, strided<[2, 1], offset: ?>>) outs(%subview_1 : memref<?x3xi32, strided<[6, 1], offset: ?>>) {
    ^bb0(%in: i32, %in_2: i32, %out: i32):
      linalg.yield %out : i32
    }
  }
  return
}
