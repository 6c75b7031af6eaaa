func.func @f(%m: memref<4x5xf32>, %out: memref<6x5xf32>, %flat: memref<16xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c9 = arith.constant 9 : index
  %pad = arith.constant -7.0 : f32
  %other = arith.constant dense<9.0> : vector<4xf32>
  %mask = arith.constant dense<[true, false, true, true]> : vector<4xi1>
  %offsets = arith.constant dense<[3, 900, -1, 0]> : vector<4xi32>
  %0 = vector.transfer_read %m[%c2, %c3], %pad : memref<4x5xf32>, vector<3x4xf32>
  vector.print %0 : vector<3x4xf32>
  %corner = vector.create_mask %c2, %c3 : vector<3x4xi1>
  %1 = vector.transfer_read %m[%c1, %c0], %pad, %corner {permutation_map = affine_map<(i, j) -> (j, i)>} : memref<4x5xf32>, vector<4x3xf32>
  vector.print %1 : vector<4x3xf32>
  %2 = vector.transfer_read %m[%c1, %c2], %pad {permutation_map = affine_map<(i, j) -> (i, 0)>, in_bounds = [false, true]} : memref<4x5xf32>, vector<4x2xf32>
  vector.print %2 : vector<4x2xf32>
  %3 = vector.mask %mask { vector.transfer_read %flat[%c1], %pad : memref<16xf32>, vector<4xf32> } : vector<4xi1> -> vector<4xf32>
  vector.print %3 : vector<4xf32>
  vector.transfer_write %0, %out[%c3, %c2] {permutation_map = affine_map<(i, j) -> (j, i)>} : vector<3x4xf32>, memref<6x5xf32>
  vector.transfer_write %0, %out[%c0, %c0], %corner : vector<3x4xf32>, memref<6x5xf32>
  %4 = vector.load %m[%c1, %c3] : memref<4x5xf32>, vector<4xf32>
  vector.print %4 : vector<4xf32>
  %5 = vector.maskedload %m[%c2, %c1], %mask, %other : memref<4x5xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.print %5 : vector<4xf32>
  %6 = vector.expandload %flat[%c2], %mask, %other : memref<16xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.print %6 : vector<4xf32>
  %7 = vector.gather %m[%c1, %c1][%offsets], %mask, %other : memref<4x5xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.print %7 : vector<4xf32>
  vector.store %4, %out[%c2, %c0] : memref<6x5xf32>, vector<4xf32>
  vector.maskedstore %flat[%c0], %mask, %4 : memref<16xf32>, vector<4xi1>, vector<4xf32>
  vector.compressstore %flat[%c3], %mask, %5 : memref<16xf32>, vector<4xi1>, vector<4xf32>
  vector.scatter %flat[%c9][%offsets], %mask, %7 : memref<16xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32>
  %rows = memref.alloca() : memref<2xvector<4xf32>>
  memref.store %6, %rows[%c1] : memref<2xvector<4xf32>>
  %8 = memref.load %rows[%c1] : memref<2xvector<4xf32>>
  memref.store %7, %rows[%c1] : memref<2xvector<4xf32>>
  vector.print %8 : vector<4xf32>
  %copy = memref.alloca() {alignment = 64} : memref<16xf32>
  memref.copy %flat, %copy : memref<16xf32> to memref<16xf32>
  %whole = vector.type_cast %copy : memref<16xf32> to memref<vector<16xf32>>
  %9 = memref.load %whole[] : memref<vector<16xf32>>
  vector.print %9 : vector<16xf32>
  %10 = affine.vector_load %m[%c1 + 1, 1] : memref<4x5xf32>, vector<2xf32>
  affine.vector_store %10, %flat[14] : memref<16xf32>, vector<2xf32>
  return
}
