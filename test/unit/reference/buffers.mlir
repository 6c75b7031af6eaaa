// Ops that allocate, free, copy or view buffers, and ops on whole buffers.
func.func @f(%a: memref<4x4xf32>, %b: memref<4x4xf32>, %v: vector<4xf32>, %tiles: memref<2x2x2x2xf32>) -> (f32, vector<4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %true = arith.constant true
  %row = memref.alloc() : memref<4xf32>
  affine.vector_store %v, %row[0] : memref<4xf32>, vector<4xf32>
  %longer = memref.realloc %row : memref<4xf32> to memref<8xf32>
  %w = affine.vector_load %longer[0] : memref<8xf32>, vector<4xf32>
  memref.dealloc %longer : memref<8xf32>
  %copy = bufferization.clone %a : memref<4x4xf32> to memref<4x4xf32>
  %aligned = memref.assume_alignment %copy, 4 : memref<4x4xf32>
  %far = memref.memory_space_cast %aligned : memref<4x4xf32> to memref<4x4xf32, 1>
  %x = memref.load %far[%c1, %c0] : memref<4x4xf32, 1>
  %one, %other = memref.distinct_objects %copy, %b : memref<4x4xf32>, memref<4x4xf32>
  linalg.matmul ins(%one, %a : memref<4x4xf32>, memref<4x4xf32>) outs(%other : memref<4x4xf32>)
  linalg.pack %b inner_dims_pos = [0, 1] inner_tiles = [2, 2] into %tiles : memref<4x4xf32> -> memref<2x2x2x2xf32>
  linalg.unpack %tiles inner_dims_pos = [1, 0] inner_tiles = [2, 2] into %copy : memref<2x2x2x2xf32> -> memref<4x4xf32>
  linalg.softmax dimension(1) ins(%copy : memref<4x4xf32>) outs(%b : memref<4x4xf32>)
  %sizes = memref.alloca() : memref<1xindex>
  %c16 = arith.constant 16 : index
  memref.store %c16, %sizes[%c0] : memref<1xindex>
  %flat = memref.reshape %b(%sizes) : (memref<4x4xf32>, memref<1xindex>) -> memref<16xf32>
  %t = bufferization.to_tensor %copy restrict : memref<4x4xf32> to tensor<4x4xf32>
  %again = bufferization.to_buffer %t read_only : tensor<4x4xf32> to memref<4x4xf32>
  memref.copy %again, %b : memref<4x4xf32> to memref<4x4xf32>
  bufferization.materialize_in_destination %t in writable %a : (tensor<4x4xf32>, memref<4x4xf32>) -> ()
  bufferization.dealloc (%copy : memref<4x4xf32>) if (%true)
  return %x, %w : f32, vector<4xf32>
}
