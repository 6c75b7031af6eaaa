// convert-vector-to-scf: the pass convert-vector-to-scf left IR that fails the verifier: 'vector.mask' op
//   expects a MaskableOpInterface within the mask region
//
// Command: mlir-opt FILE --convert-vector-to-scf (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=convert-vector-to-scf --pool=none | FileCheck %s
// CHECK: [invalid-ir]
#map = affine_map<(d0, d1) -> (d0)>
func.func @entry(%arg0: memref<2x3xi32>, %arg1: vector<2xi32>) {
  %cst = arith.constant dense<[true, false]> : vector<2xi1>
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  vector.mask %cst { vector.transfer_write %arg1, %arg0[%c0, %c2] {in_bounds = [true], permutation_map = #map} : vector<2xi32>, memref<2x3xi32> } : vector<2xi1>
  return
}
