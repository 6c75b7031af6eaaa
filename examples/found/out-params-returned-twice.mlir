// buffer-results-to-out-params: the pass buffer-results-to-out-params crashed: it died with SIGSEGV
//
// Command: mlir-opt FILE --buffer-results-to-out-params=hoist-static-allocs (MLIR 24)
//
// Once it is fixed, keep this as a regression test: drop `not`, and the pipe into FileCheck.
// RUN: not mlirguard check %s '--pipeline=buffer-results-to-out-params{hoist-static-allocs}' --pool=none | FileCheck %s
// CHECK: [pass-crash]
func.func private @make1(%arg0: memref<2xf32>) -> (memref<2xf32>, memref<2xf32>, f32) {
  %cst = arith.constant 1.000000e+00 : f32
  %alloc = memref.alloc() : memref<2xf32>
  return %alloc, %alloc, %cst : memref<2xf32>, memref<2xf32>, f32
}
func.func @entry(%arg0: memref<2xf32>) {
  %0:3 = call @make1(%arg0) : (memref<2xf32>) -> (memref<2xf32>, memref<2xf32>, f32)
  return
}
