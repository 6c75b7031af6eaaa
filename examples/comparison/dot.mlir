// Eight sums of 2048 products each, in bf16.
func.func @dot(%a: tensor<8x2048xbf16>, %x: tensor<2048xbf16>) -> tensor<8xbf16> {
  %zero = arith.constant dense<0.0> : tensor<8xbf16>
  %sums = linalg.matvec ins(%a, %x : tensor<8x2048xbf16>, tensor<2048xbf16>) outs(%zero : tensor<8xbf16>) -> tensor<8xbf16>
  return %sums : tensor<8xbf16>
}
