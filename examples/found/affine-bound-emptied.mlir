// canonicalize: the pass canonicalize left IR that fails the verifier: 'affine.for' op expected upper bound
//   map to have at least one result
//
// Command: mlir-opt FILE --canonicalize (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=canonicalize --pool=none | FileCheck %s
// CHECK: [invalid-ir]
#map = affine_map<(d0) -> (d0 + 1, 1)>
func.func @entry(%arg0: memref<1x2xf64>, %arg1: f64) {
  affine.for %arg2 = 1 to 1 {
    affine.for %arg3 = 1 to 1 {
      affine.for %arg4 = 0 to 1 step 3 {
        affine.for %arg5 = 0 to min #map(%arg3) {
          affine.store %arg1, %arg0[%arg4, %arg5 floordiv 2] : memref<1x2xf64>
        }
      }
    }
  }
  return
}
