// The runtime's pool stops at the buffer that the static check names.
// RUN: %exits 1 mlirguard check %s --pipeline upstream --keep-going | FileCheck %s --check-prefix=OURS
// OURS: error: %squares {{.*}} [lifo-order]
// OURS: error: %squares is freed while %cubes{{.*}} [lifo-order]

// The user's own pool takes the repaired code, and dies on the stock code.
// RUN: cc -shared -fPIC %S/Inputs/stack_pool.c -o %t.so
// RUN: mlirguard check %s --runtime-lib %t.so --alloc-fn stack_alloc --free-fn stack_free
// RUN: %exits 1 mlirguard check %s --runtime-lib %t.so --alloc-fn stack_alloc --free-fn stack_free \
// RUN:   --pipeline upstream --pool none | FileCheck %s --check-prefix=THEIRS
// THEIRS: error: the compiled code died with SIGABRT{{.*}} [crash]
// THEIRS: Corrupt stack detected

func.func @powers(%x: tensor<8xf32>) -> tensor<8xf32> {
  %squares = bufferization.alloc_tensor() : tensor<8xf32>
  %cubes = bufferization.alloc_tensor() : tensor<8xf32>
  %0 = linalg.mul ins(%x, %x : tensor<8xf32>, tensor<8xf32>) outs(%squares : tensor<8xf32>) -> tensor<8xf32>
  %1 = linalg.mul ins(%0, %x : tensor<8xf32>, tensor<8xf32>) outs(%cubes : tensor<8xf32>) -> tensor<8xf32>
  %sums = bufferization.alloc_tensor() : tensor<8xf32>
  %2 = linalg.add ins(%0, %1 : tensor<8xf32>, tensor<8xf32>) outs(%sums : tensor<8xf32>) -> tensor<8xf32>
  return %2 : tensor<8xf32>
}
