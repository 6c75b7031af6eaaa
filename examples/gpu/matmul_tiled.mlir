// matmul.mlir in tiles of 8x8, which each block copies into workgroup memory.
!tile = memref<8x8xf32, #gpu.address_space<workgroup>>
func.func @matmul(%a: memref<16x24xf32>, %b: memref<24x16xf32>, %c: memref<16x16xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c8 = arith.constant 8 : index
  %c24 = arith.constant 24 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c2, %gy = %c2, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c8, %sy = %c8, %sz = %c1)
             workgroup(%left : !tile, %right : !tile) {
    %row = gpu.global_id y
    %column = gpu.global_id x
    %start = memref.load %c[%row, %column] : memref<16x16xf32>
    %total = scf.for %k0 = %c0 to %c24 step %c8 iter_args(%so_far = %start) -> f32 {
      %ka = arith.addi %k0, %tx : index
      %kb = arith.addi %k0, %ty : index
      %from_a = memref.load %a[%row, %ka] : memref<16x24xf32>
      %from_b = memref.load %b[%kb, %column] : memref<24x16xf32>
      memref.store %from_a, %left[%ty, %tx] : !tile
      memref.store %from_b, %right[%ty, %tx] : !tile
      gpu.barrier // The tiles are full.
      %next = scf.for %k = %c0 to %c8 step %c1 iter_args(%sum = %so_far) -> f32 {
        %x = memref.load %left[%ty, %k] : !tile
        %y = memref.load %right[%k, %tx] : !tile
        %product = arith.mulf %x, %y : f32
        %added = arith.addf %sum, %product : f32
        scf.yield %added : f32
      }
      gpu.barrier // The tiles have been read.
      scf.yield %next : f32
    }
    memref.store %total, %c[%row, %column] : memref<16x16xf32>
    gpu.terminator
  }
  return
}
