// RUN: %python %S/Inputs/write_data.py %t
// RUN: mlirguard check %s --inputs %t.in.npz --expect %t.out.npz
// RUN: %exits 1 mlirguard check %s --inputs %t.in.npz --expect %t.in.npz 2>&1 | FileCheck %s --check-prefix=WRONG
// RUN: %exits 2 mlirguard check %s --inputs %t.pickle.npz 2>&1 | FileCheck %s --check-prefix=PICKLE
// RUN: %exits 3 mlirguard check %s --shape 0=1000000000000 2>&1 | FileCheck %s --check-prefix=HUGE

// WRONG: result 0 differs in 2 of 3 elements; the worst, at [2], is -2, but the expected value is 2
// PICKLE: argument 0 holds pickled objects, which are never loaded
// HUGE: %x takes 4,000,000,000,000 bytes, {{.*}} --max-tensor-bytes
func.func @negate(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = arith.negf %x : tensor<?xf32>
  return %y : tensor<?xf32>
}
