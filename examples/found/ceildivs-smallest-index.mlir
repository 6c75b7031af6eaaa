// convert-index-to-llvm: result 0 is 3074457345618258602, but the source gives -3074457345618258602
// on extreme values, %arg0 = 3, %arg1 = -9223372036854775808; the source rounds nothing
//
// Command: mlir-opt FILE --convert-index-to-llvm (MLIR 24)
// Input: %arg0 = 3
// Input: %arg1 = -9223372036854775808
// Expected: result 0 = -3074457345618258602
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=convert-index-to-llvm --pool=none | FileCheck %s
// CHECK: [mismatch]
func.func @entry(%arg0: index, %arg1: index) -> index {
  %0 = index.ceildivs %arg1, %arg0
  return %0 : index
}
