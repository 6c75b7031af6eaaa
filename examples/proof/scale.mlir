func.func @scale(%x: i32) -> i32 {
  %seven = arith.constant 7 : i32
  %r = arith.muli %x, %seven : i32
  return %r : i32
}
