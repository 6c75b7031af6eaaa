// sum(m * v, dim=1).
func.func @entry(%m: tensor<3x4xf32>, %v: tensor<4xf32>) -> tensor<3xf32> {
  %zeros = arith.constant dense<0.0> : tensor<3xf32>
  %sums = linalg.matvec ins(%m, %v : tensor<3x4xf32>, tensor<4xf32>) outs(%zeros : tensor<3xf32>) -> tensor<3xf32>
  return %sums : tensor<3xf32>
}
