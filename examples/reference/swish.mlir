// An op of the user's own dialect. swish_ops.py gives its meaning, and swish_lowered.mlir is what their compiler made of it.
func.func @swish(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %y = "my.swish"(%x) {beta = 1.5 : f32} : (tensor<4x8xf32>) -> tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}
