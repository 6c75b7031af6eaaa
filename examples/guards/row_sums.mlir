func.func @row_sums(%m: tensor<3x4xf32>) -> tensor<3xf32> {
  %zeros = arith.constant dense<0.0> : tensor<3xf32>
  %sums = linalg.reduce { arith.addf } ins(%m : tensor<3x4xf32>) outs(%zeros : tensor<3xf32>) dimensions = [1]
  return %sums : tensor<3xf32>
}
