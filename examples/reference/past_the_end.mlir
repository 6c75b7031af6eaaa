// The loop takes one step too many, whatever the input.
func.func @total(%x: tensor<8xi32>) -> i32 {
  %zero = arith.constant 0 : i32
  %sum = affine.for %i = 0 to 9 iter_args(%partial = %zero) -> i32 {
    %value = tensor.extract %x[%i] : tensor<8xi32>
    %next = arith.addi %partial, %value : i32
    affine.yield %next : i32
  }
  return %sum : i32
}
