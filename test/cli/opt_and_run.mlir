// RUN: mlirguard opt %s --pipeline upstream | FileCheck %s --check-prefix=STOCK
// RUN: mlirguard opt - < %s | FileCheck %s --check-prefix=REPAIRED
// RUN: mlirguard run %s --engine reference -o %t.reference.npz
// RUN: mlirguard run %s --engine jit -o %t.jit.npz
// RUN: mlirguard check %s --expect %t.reference.npz | FileCheck %s --check-prefix=PASS
// RUN: mlirguard run %s | FileCheck %s --check-prefix=VALUES
// RUN: mlirguard ops | FileCheck %s --check-prefix=OPS

// STOCK:      [[A:%.*]] = memref.alloc
// STOCK:      [[B:%.*]] = memref.alloc
// STOCK:      memref.dealloc [[A]] :
// STOCK-NEXT: memref.dealloc [[B]] :

// REPAIRED:      memref.dealloc
// REPAIRED-NEXT: memref.dealloc

// PASS: pass:
// VALUES:      result 0: float32[3]
// VALUES-NEXT: [ 2. 16. 54.]
// OPS: linalg.matmul
func.func @main() -> tensor<3xf32> {
  %x = arith.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
  %a = tensor.empty() : tensor<3xf32>
  %sum = linalg.add ins(%x, %x : tensor<3xf32>, tensor<3xf32>) outs(%a : tensor<3xf32>) -> tensor<3xf32>
  %b = tensor.empty() : tensor<3xf32>
  %square = linalg.square ins(%x : tensor<3xf32>) outs(%b : tensor<3xf32>) -> tensor<3xf32>
  %c = tensor.empty() : tensor<3xf32>
  %r = linalg.mul ins(%sum, %square : tensor<3xf32>, tensor<3xf32>) outs(%c : tensor<3xf32>) -> tensor<3xf32>
  return %r : tensor<3xf32>
}
