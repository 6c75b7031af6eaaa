// As mul_sum_kernel.mlir, but the kernel takes the matrix to be contiguous.
!strided = memref<3x4xf32, strided<[?, ?]>>
func.func @entry(%m: !strided, %v: memref<4xf32>) -> memref<3xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %sums = memref.alloc() : memref<3xf32>
  gpu.launch blocks(%row, %by, %bz) in (%gx = %c3, %gy = %c1, %gz = %c1)
             threads(%column, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    %dense = memref.reinterpret_cast %m to offset: [0], sizes: [3, 4], strides: [4, 1] : !strided to memref<3x4xf32>
    %a = memref.load %dense[%row, %column] : memref<3x4xf32>
    %b = memref.load %v[%column] : memref<4xf32>
    %product = arith.mulf %a, %b : f32
    %sum = gpu.all_reduce add %product uniform {} : (f32) -> f32
    %is_first = arith.cmpi eq, %column, %c0 : index
    scf.if %is_first {
      memref.store %sum, %sums[%row] : memref<3xf32>
    }
    gpu.terminator
  }
  return %sums : memref<3xf32>
}
