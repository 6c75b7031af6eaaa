func.func @f(%m: memref<3x4xf32>, %n: memref<8xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %pad = arith.constant 0.0 : f32
  %v = vector.transfer_read %m[%c0, %c0], %pad : memref<3x4xf32>, vector<3x4xf32>
  %w = vector.load %n[%c0] : memref<8xi32>, vector<8xi32>
  %row = vector.extract %v[1] : vector<4xf32> from vector<3x4xf32>
  %x = vector.extract %row[%c2] : f32 from vector<4xf32>
  %0 = vector.insert %x, %v[2, %c1] : f32 into vector<3x4xf32>
  vector.print %0 : vector<3x4xf32>
  vector.print %v : vector<3x4xf32>
  %1 = vector.broadcast %row : vector<4xf32> to vector<2x3x4xf32>
  %2 = vector.transpose %1, [2, 0, 1] : vector<2x3x4xf32> to vector<4x2x3xf32>
  %3 = vector.shape_cast %2 : vector<4x2x3xf32> to vector<8x3xf32>
  vector.print %3 : vector<8x3xf32>
  %4 = vector.extract_strided_slice %v {offsets = [1, 1], sizes = [2, 2], strides = [1, 1]} : vector<3x4xf32> to vector<2x2xf32>
  %5 = vector.insert_strided_slice %4, %1 {offsets = [1, 0, 2], strides = [1, 1]} : vector<2x2xf32> into vector<2x3x4xf32>
  vector.print %5 : vector<2x3x4xf32>
  %6 = vector.shuffle %v, %0 [5, 0, 3] : vector<3x4xf32>, vector<3x4xf32>
  %7 = vector.interleave %6, %v : vector<3x4xf32> -> vector<3x8xf32>
  vector.print %7 : vector<3x8xf32>
  %8:2 = vector.deinterleave %w : vector<8xi32> -> vector<4xi32>
  vector.print %8#1 : vector<4xi32>
  %9 = vector.bitcast %w : vector<8xi32> to vector<4xi64>
  vector.print %9 : vector<4xi64>
  %10 = vector.bitcast %row : vector<4xf32> to vector<16xi8>
  vector.print %10 : vector<16xi8>
  %11 = vector.bitcast %8#0 : vector<4xi32> to vector<32xi4>
  %12 = arith.extsi %11 : vector<32xi4> to vector<32xi8>
  vector.print %12 : vector<32xi8>
  %13:4 = vector.to_elements %row : vector<4xf32>
  %14 = vector.from_elements %13#3, %13#0, %x, %pad : vector<2x2xf32>
  vector.print %14 : vector<2x2xf32>
  %15 = vector.step : vector<5xindex>
  vector.print %15 : vector<5xindex>
  %mask = vector.create_mask %c2, %c1 : vector<3x4xi1>
  %16 = arith.select %mask, %v, %6 : vector<3x4xi1>, vector<3x4xf32>
  vector.print %16 : vector<3x4xf32>
  %17 = vector.constant_mask [1, 3] : vector<2x4xi1>
  vector.print %17 : vector<2x4xi1>
  %18 = vector.broadcast %x : f32 to vector<f32>
  %19 = vector.shuffle %18, %18 [0, 1] : vector<f32>, vector<f32>
  vector.print %19 : vector<2xf32>
  %20 = vector.extract %18[] : f32 from vector<f32>
  vector.print %20 : f32
  return
}
