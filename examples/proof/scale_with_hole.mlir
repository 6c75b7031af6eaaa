// Differs from scale.mlir for the one x whose product wraps to 1000.
func.func @scale(%x: i32) -> i32 {
  %seven = arith.constant 7 : i32
  %marker = arith.constant 1000 : i32
  %product = arith.muli %x, %seven : i32
  %is_marker = arith.cmpi eq, %product, %marker : i32
  %r = arith.select %is_marker, %x, %product : i32
  return %r : i32
}
