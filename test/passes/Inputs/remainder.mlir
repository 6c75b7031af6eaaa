func.func @remainder(%x: tensor<5xi32>) -> tensor<5xi32> {
  %divisors = arith.constant dense<[2, 3, 5, 7, 11]> : tensor<5xi32>
  %r = arith.remsi %x, %divisors : tensor<5xi32>
  return %r : tensor<5xi32>
}
