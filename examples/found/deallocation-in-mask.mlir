// buffer-deallocation-pipeline: the pass buffer-deallocation-pipeline left IR that fails the verifier:
//   'vector.mask' op expects only one operation to mask
//
// Command: mlir-opt FILE --buffer-deallocation-pipeline=private-function-dynamic-ownership (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s '--pipeline=buffer-deallocation-pipeline{private-function-dynamic-ownership}' --pool=none | FileCheck %s
// CHECK: [invalid-ir]
func.func @entry(%arg0: memref<2x3xi32>, %arg1: vector<3xi32>) {
  %c1 = arith.constant 1 : index
  %c0 = arith.constant 0 : index
  %cst = arith.constant dense<[true, true, false]> : vector<3xi1>
  vector.mask %cst { vector.transfer_write %arg1, %arg0[%c0, %c1] : vector<3xi32>, memref<2x3xi32> } : vector<3xi1>
  return
}
