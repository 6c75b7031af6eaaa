// What overrun.mlir is meant to compute.
func.func @clear(%rows: index) -> tensor<?x14xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty(%rows) : tensor<?x14xf32>
  %sums = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x14xf32>) -> tensor<?x14xf32>
  return %sums : tensor<?x14xf32>
}
