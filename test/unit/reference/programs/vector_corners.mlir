func.func @f(%t: tensor<3x4xi32>, %s: tensor<i32>, %m: memref<2x4x4xi32>) -> tensor<i32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c9 = arith.constant 9 : index
  %pad = arith.constant -7 : i32
  %point = vector.transfer_read %s[], %pad : tensor<i32>, vector<i32>
  %twice = arith.addi %point, %point : vector<i32>
  %result = vector.transfer_write %twice, %s[] : vector<i32>, tensor<i32>
  %0 = vector.transfer_read %t[%c1, %c2], %pad {permutation_map = affine_map<(i, j) -> (0)>, in_bounds = [true]} : tensor<3x4xi32>, vector<3xi32>
  vector.print %0 : vector<3xi32>
  %1 = vector.transfer_read %t[%c0, %c9], %pad : tensor<3x4xi32>, vector<2xi32>
  vector.print %1 : vector<2xi32>
  %first = vector.constant_mask [1] : vector<2xi1>
  %2 = vector.transfer_read %t[%c1, %c0], %pad, %first {permutation_map = affine_map<(i, j) -> (0, i)>, in_bounds = [true, false]} : tensor<3x4xi32>, vector<3x2xi32>
  vector.print %2 : vector<3x2xi32>
  %cube = vector.create_mask %c1, %c3, %c2 : vector<2x4x3xi1>
  %3 = vector.transfer_read %m[%c0, %c0, %c1], %pad, %cube {permutation_map = affine_map<(i, j, k) -> (k, i, j)>} : memref<2x4x4xi32>, vector<3x2x4xi32>
  vector.print %3 : vector<3x2x4xi32>
  vector.transfer_write %3, %m[%c0, %c0, %c0] {permutation_map = affine_map<(i, j, k) -> (k, i, j)>} : vector<3x2x4xi32>, memref<2x4x4xi32>
  %offsets = arith.constant dense<[[0, 5], [2, 1]]> : vector<2x2xindex>
  %all = arith.constant dense<true> : vector<2x2xi1>
  %other = arith.constant dense<0> : vector<2x2xi32>
  %4 = vector.gather %t[%c1, %c1][%offsets], %all, %other : tensor<3x4xi32>, vector<2x2xindex>, vector<2x2xi1>, vector<2x2xi32> into vector<2x2xi32>
  vector.print %4 : vector<2x2xi32>
  %depth = vector.create_mask %c2, %c1 : vector<2x2xi1>
  %5 = vector.mask %depth {
    vector.contract {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>], iterator_types = ["parallel", "reduction"]}
        %4, %1, %1 : vector<2x2xi32>, vector<2xi32> into vector<2xi32>
  } : vector<2x2xi1> -> vector<2xi32>
  vector.print %5 : vector<2xi32>
  %6 = vector.mask %depth { vector.multi_reduction <mul>, %4, %1 [1] : vector<2x2xi32> to vector<2xi32> } : vector<2x2xi1> -> vector<2xi32>
  vector.print %6 : vector<2xi32>
  %8 = vector.reduction <or>, %first : vector<2xi1> into i1
  vector.print %8 : i1
  %9 = vector.reduction <add>, %twice : vector<i32> into i32
  vector.print %9 : i32
  %flag = vector.create_mask %c1 : vector<i1>
  vector.print %flag : vector<i1>
  %rows = memref.alloca() : memref<3xvector<2xi32>>
  linalg.fill ins(%5 : vector<2xi32>) outs(%rows : memref<3xvector<2xi32>>)
  vector.store %6, %rows[%c2] : memref<3xvector<2xi32>>, vector<2xi32>
  %10 = vector.transfer_read %rows[%c1], %1 : memref<3xvector<2xi32>>, vector<3x2xi32>
  vector.print %10 : vector<3x2xi32>
  %11 = vector.load %m[%c1, %c1, %c0] : memref<2x4x4xi32>, vector<2x4xi32>
  vector.print %11 : vector<2x4xi32>
  return %result : tensor<i32>
}
