// RUN: mlirguard check %s
// RUN: %exits 3 mlirguard check %s --range 0=-9,-1 2>&1 | FileCheck %s

// CHECK: the generated inputs gave nothing but NaN
func.func @logarithm(%x: tensor<12xf32>) -> tensor<12xf32> {
  %y = math.log %x : tensor<12xf32>
  return %y : tensor<12xf32>
}
