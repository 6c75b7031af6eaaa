#mk = affine_map<(m, n, k) -> (m, k)>
#nk = affine_map<(m, n, k) -> (n, k)>
#nm = affine_map<(m, n, k) -> (n, m)>
func.func @f(%m: memref<3x4xi32>, %n: memref<4xf32>) {
  %c0 = arith.constant 0 : index
  %pad = arith.constant 0 : i32
  %v = vector.transfer_read %m[%c0, %c0], %pad : memref<3x4xi32>, vector<3x4xi32>
  %w = vector.load %n[%c0] : memref<4xf32>, vector<4xf32>
  %row = vector.extract %v[1] : vector<4xi32> from vector<3x4xi32>
  %x = vector.extract %w[1] : f32 from vector<4xf32>
  %0 = vector.reduction <add>, %w, %x : vector<4xf32> into f32
  vector.print %0 : f32
  %1 = vector.reduction <mul>, %w : vector<4xf32> into f32
  vector.print %1 : f32
  %2 = vector.reduction <minimumf>, %w : vector<4xf32> into f32
  vector.print %2 : f32
  %3 = vector.reduction <maxui>, %row : vector<4xi32> into i32
  vector.print %3 : i32
  %4 = vector.reduction <xor>, %row : vector<4xi32> into i32
  vector.print %4 : i32
  %three = vector.constant_mask [3] : vector<4xi1>
  %5 = vector.mask %three { vector.reduction <minsi>, %row : vector<4xi32> into i32 } : vector<4xi1> -> i32
  vector.print %5 : i32
  %6 = vector.multi_reduction <maxsi>, %v, %row [0] : vector<3x4xi32> to vector<4xi32>
  vector.print %6 : vector<4xi32>
  %7 = vector.multi_reduction <add>, %v, %3 [0, 1] : vector<3x4xi32> to i32
  vector.print %7 : i32
  %two = vector.extract_strided_slice %v {offsets = [1], sizes = [2], strides = [1]} : vector<3x4xi32> to vector<2x4xi32>
  %acc = vector.extract_strided_slice %v {offsets = [0, 1], sizes = [2, 3], strides = [1, 1]} : vector<3x4xi32> to vector<2x3xi32>
  %8 = vector.contract {indexing_maps = [#mk, #nk, #nm], iterator_types = ["parallel", "parallel", "reduction"]}
      %v, %two, %acc : vector<3x4xi32>, vector<2x4xi32> into vector<2x3xi32>
  vector.print %8 : vector<2x3xi32>
  %9 = vector.outerproduct %w, %w : vector<4xf32>, vector<4xf32>
  vector.print %9 : vector<4x4xf32>
  %10 = vector.outerproduct %row, %3, %6 {kind = #vector.kind<minsi>} : vector<4xi32>, i32
  vector.print %10 : vector<4xi32>
  %11:2 = vector.scan <add>, %v, %row {inclusive = false, reduction_dim = 0 : i64} : vector<3x4xi32>, vector<4xi32>
  vector.print %11#0 : vector<3x4xi32>
  vector.print %11#1 : vector<4xi32>
  %12:2 = vector.scan <mul>, %v, %row {inclusive = true, reduction_dim = 0 : i64} : vector<3x4xi32>, vector<4xi32>
  vector.print %12#0 : vector<3x4xi32>
  return
}
