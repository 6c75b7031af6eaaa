// A sum of 4096 products in bf16.
func.func @dot(%x: tensor<4096xbf16>, %y: tensor<4096xbf16>) -> tensor<bf16> {
  %zero = arith.constant dense<0.0> : tensor<bf16>
  %sum = linalg.dot ins(%x, %y : tensor<4096xbf16>, tensor<4096xbf16>) outs(%zero : tensor<bf16>) -> tensor<bf16>
  return %sum : tensor<bf16>
}
