// canonicalize: the pass canonicalize left IR that fails the verifier: 'vector.extract_strided_slice' op
//   expected result type to be 'vector<1x1xi32>'
//
// Command: mlir-opt FILE --canonicalize (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=canonicalize --pool=none | FileCheck %s
// CHECK: [invalid-ir]
func.func @entry(%arg0: vector<1x1xi32>, %arg1: vector<2x2xi32>) -> vector<1x2xi32> {
  %0 = vector.insert_strided_slice %arg0, %arg1 {offsets = [1, 0], strides = [1, 1]} : vector<1x1xi32> into vector<2x2xi32>
  %1 = vector.extract_strided_slice %0 {offsets = [1], sizes = [1], strides = [1]} : vector<2x2xi32> to vector<1x2xi32>
  return %1 : vector<1x2xi32>
}
