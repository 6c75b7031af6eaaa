func.func @f(%t: tensor<4x6xf32>, %x: f32) -> (tensor<7x7xf32>, tensor<4x6xf32>, tensor<4x6xf32>, tensor<3x8xf32>, tensor<4x6xf32>, tensor<4x6xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %padded = tensor.pad %t low[1, 0] high[2, 1] {
  ^bb0(%i: index, %j: index):
    %k = arith.index_cast %i : index to i32
    %v = arith.sitofp %k : i32 to f32
    tensor.yield %v : f32
  } : tensor<4x6xf32> to tensor<7x7xf32>
  %column = tensor.extract_slice %t[0, %c2] [2, 1] [2, 1] : tensor<4x6xf32> to tensor<2xf32>
  %looped = scf.for %i = %c0 to %c4 step %c1 iter_args(%a = %t) -> tensor<4x6xf32> {
    %b = tensor.insert_slice %column into %a[%i, 1] [1, 2] [1, 3] : tensor<2xf32> into tensor<4x6xf32>
    %old = tensor.extract %a[%i, %c1] : tensor<4x6xf32>
    %c = tensor.insert %old into %b[%i, %c0] : tensor<4x6xf32>
    scf.yield %c : tensor<4x6xf32>
  }
  %rows = scf.forall (%i) in (3) shared_outs(%o = %t) -> tensor<4x6xf32> {
    %row = tensor.extract_slice %o[%i, 0] [1, 6] [1, 1] : tensor<4x6xf32> to tensor<6xf32>
    %square = arith.mulf %row, %row : tensor<6xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %square into %o[%i, 0] [1, 6] [1, 1] : tensor<6xf32> into tensor<4x6xf32>
    }
  }
  %shape = arith.constant dense<[3, 8]> : tensor<2xi32>
  %reshaped = tensor.reshape %looped(%shape) : (tensor<4x6xf32>, tensor<2xi32>) -> tensor<3x8xf32>
  %splat = tensor.splat %x : tensor<4x2xf32>
  %made = tensor.generate {
  ^bb0(%i: index, %j: index):
    %v = tensor.extract %t[%j, %i] : tensor<4x6xf32>
    tensor.yield %v : f32
  } : tensor<4x4xf32>
  %joined = tensor.concat dim(1) %made, %splat : (tensor<4x4xf32>, tensor<4x2xf32>) -> tensor<4x6xf32>
  %vector = vector.transfer_read %t[%c1, %c4], %x : tensor<4x6xf32>, vector<3xf32>
  %written = vector.transfer_write %vector, %t[%c2, %c0] : vector<3xf32>, tensor<4x6xf32>
  return %padded, %looped, %rows, %reshaped, %joined, %written : tensor<7x7xf32>, tensor<4x6xf32>, tensor<4x6xf32>, tensor<3x8xf32>, tensor<4x6xf32>, tensor<4x6xf32>
}
