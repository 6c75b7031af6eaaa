// linalg-specialize-generic-ops: the pass linalg-specialize-generic-ops left IR that fails the verifier:
//   'linalg.transpose' op dim(result, 1) = 2 doesn't match dim(input, permutation[1]) = -9223372036854775808
//
// Command: mlir-opt FILE --linalg-specialize-generic-ops (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=linalg-specialize-generic-ops --pool=none | FileCheck %s
// CHECK: [invalid-ir]
#map = affine_map<(d0, d1, d2) -> (d1, d2, d0)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
func.func @entry(%arg0: tensor<2x2x2xi16>, %arg1: tensor<?x2x2xi16>) -> tensor<2x2x2xi16> {
  %0 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg1 : tensor<?x2x2xi16>) outs(%arg0 : tensor<2x2x2xi16>) {
  ^bb0(%in: i16, %out: i16):
    linalg.yield %in : i16
  } -> tensor<2x2x2xi16>
  return %0 : tensor<2x2x2xi16>
}
