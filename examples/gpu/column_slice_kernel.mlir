// column_slice.mlir as a kernel: a block for each row, and 64 threads for its 46 columns.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @isfinite(%x: memref<8x464xf32>, %out: memref<368xi1>) kernel {
      %row = gpu.block_id x
      %column = gpu.thread_id x
      %columns = arith.constant 46 : index
      %inside = arith.cmpi ult, %column, %columns : index
      scf.if %inside {
        %inf = arith.constant 0x7F800000 : f32
        %v = affine.load %x[symbol(%row), symbol(%column) + 4] : memref<8x464xf32>
        %magnitude = math.absf %v : f32
        %below = arith.cmpf olt, %magnitude, %inf : f32
        affine.store %below, %out[symbol(%row) * 46 + symbol(%column)] : memref<368xi1>
      }
      gpu.return
    }
  }
  func.func @entry(%x: memref<8x464xf32>) -> memref<8x46xi1> {
    %c1 = arith.constant 1 : index
    %c8 = arith.constant 8 : index
    %c64 = arith.constant 64 : index
    %finite = memref.alloc() : memref<8x46xi1>
    %out = memref.collapse_shape %finite [[0, 1]] : memref<8x46xi1> into memref<368xi1>
    gpu.launch_func @kernels::@isfinite blocks in (%c8, %c1, %c1) threads in (%c64, %c1, %c1)
        args(%x : memref<8x464xf32>, %out : memref<368xi1>)
    return %finite : memref<8x46xi1>
  }
}
