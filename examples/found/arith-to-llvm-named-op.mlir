// convert-arith-to-llvm: the pass convert-arith-to-llvm left IR that fails the verifier: expected add/mul op
//   in the body
//
// Command: mlir-opt FILE --convert-arith-to-llvm (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s --pipeline=convert-arith-to-llvm --pool=none | FileCheck %s
// CHECK: [invalid-ir]
func.func @entry(%arg0: tensor<2xbf16>, %arg1: tensor<bf16>) -> tensor<bf16> {
  %0 = linalg.dot ins(%arg0, %arg0 : tensor<2xbf16>, tensor<2xbf16>) outs(%arg1 : tensor<bf16>) -> tensor<bf16>
  return %0 : tensor<bf16>
}
