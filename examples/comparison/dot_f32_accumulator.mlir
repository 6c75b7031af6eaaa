// A legal rewrite of dot.mlir: it sums in f32 and rounds once.
func.func @dot(%a: tensor<8x2048xbf16>, %x: tensor<2048xbf16>) -> tensor<8xbf16> {
  %zero = arith.constant dense<0.0> : tensor<8xf32>
  %wide = linalg.matvec ins(%a, %x : tensor<8x2048xbf16>, tensor<2048xbf16>) outs(%zero : tensor<8xf32>) -> tensor<8xf32>
  %sums = arith.truncf %wide : tensor<8xf32> to tensor<8xbf16>
  return %sums : tensor<8xbf16>
}
