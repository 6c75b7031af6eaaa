// The same as scale.mlir: 8x - x.
func.func @scale(%x: i32) -> i32 {
  %three = arith.constant 3 : i32
  %eight_times = arith.shli %x, %three : i32
  %r = arith.subi %eight_times, %x : i32
  return %r : i32
}
