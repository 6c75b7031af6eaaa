// The ops of the gpu and omp dialects that work on buffers.
func.func @f(%x: memref<4xf32>, %cell: memref<f32>, %other: memref<f32>, %v: f32) {
  %device = gpu.alloc () : memref<4xf32>
  gpu.memset %device, %v : memref<4xf32>, f32
  gpu.memcpy %x, %device : memref<4xf32>, memref<4xf32>
  gpu.dealloc %device : memref<4xf32>
  omp.atomic.read %other = %cell : memref<f32>, memref<f32>, f32
  omp.atomic.write %cell = %v : memref<f32>, f32
  omp.atomic.update %cell : memref<f32> {
  ^bb0(%old: f32):
    %new = arith.addf %old, %v : f32
    omp.yield(%new : f32)
  }
  return
}
