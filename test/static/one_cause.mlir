// Stock deallocation frees oldest first. Those frees are one finding, at the first buffer's allocation.
// RUN: %exits 1 mlirguard check --static-only --pipeline upstream %s 2>&1 | FileCheck %s
// RUN: mlirguard check --static-only --pipeline upstream --pool none %s

// CHECK: one_cause.mlir:12:8: error: %a is freed while the newer %c is still live above it (and 1 more free like it)
// CHECK: note: %c is allocated here, after it
// CHECK: note: the free was inserted by a pass
// CHECK: note: likewise, %b is freed while the newer %c
// CHECK-NOT: error:
// CHECK: heap{{.*}}%d
func.func @entry(%x: tensor<8xf32>) -> tensor<8xf32> {
  %a = tensor.empty() : tensor<8xf32>
  %p = linalg.exp ins(%x : tensor<8xf32>) outs(%a : tensor<8xf32>) -> tensor<8xf32>
  %b = tensor.empty() : tensor<8xf32>
  %q = linalg.exp ins(%p : tensor<8xf32>) outs(%b : tensor<8xf32>) -> tensor<8xf32>
  %c = tensor.empty() : tensor<8xf32>
  %r = linalg.exp ins(%q : tensor<8xf32>) outs(%c : tensor<8xf32>) -> tensor<8xf32>
  %d = tensor.empty() : tensor<8xf32>
  %s = linalg.exp ins(%r : tensor<8xf32>) outs(%d : tensor<8xf32>) -> tensor<8xf32>
  return %s : tensor<8xf32>
}
