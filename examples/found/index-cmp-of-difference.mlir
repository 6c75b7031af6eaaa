// canonicalize: result 0 is true, but the source gives false
// on generated inputs, %arg0 = 3, %arg1 = 5; the source rounds nothing
//
// Command: mlir-opt FILE --canonicalize (MLIR 24)
// Input: %arg0 = 3
// Input: %arg1 = 5
// Expected: result 0 = False
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=canonicalize --pool=none | FileCheck %s
// CHECK: [mismatch]
func.func @entry(%arg0: index, %arg1: index) -> i1 {
  %c0 = arith.constant 0 : index
  %0 = index.sub %arg0, %arg1
  %1 = index.cmp ule(%0, %c0)
  return %1 : i1
}
