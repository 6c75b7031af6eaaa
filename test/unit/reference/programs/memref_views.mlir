memref.global "private" constant @table : memref<2x2xi32> = dense<[[1, 2], [3, 4]]>
memref.global "private" @counter : memref<i32> = dense<5>
func.func private @printMemrefI32(memref<*xi32>) attributes {llvm.emit_c_interface}

func.func @f(%m: memref<4x6xi32>, %x: i32) -> memref<?xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %part = memref.subview %m[%c1, 1] [2, 3] [2, 2] : memref<4x6xi32> to memref<2x3xi32, strided<[12, 2], offset: ?>>
  memref.store %x, %part[%c1, %c1] : memref<2x3xi32, strided<[12, 2], offset: ?>>
  %turned = memref.transpose %part (i, j) -> (j, i) : memref<2x3xi32, strided<[12, 2], offset: ?>> to memref<3x2xi32, strided<[2, 12], offset: ?>>
  %0 = memref.cast %turned : memref<3x2xi32, strided<[2, 12], offset: ?>> to memref<*xi32>
  func.call @printMemrefI32(%0) : (memref<*xi32>) -> ()
  %rank = memref.rank %0 : memref<*xi32>
  vector.print %rank : index
  %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %part : memref<2x3xi32, strided<[12, 2], offset: ?>> -> memref<i32>, index, index, index, index, index
  %again = memref.reinterpret_cast %base to offset: [%offset], sizes: [3], strides: [%strides#1] : memref<i32> to memref<3xi32, strided<[?], offset: ?>>
  %1 = memref.cast %again : memref<3xi32, strided<[?], offset: ?>> to memref<*xi32>
  func.call @printMemrefI32(%1) : (memref<*xi32>) -> ()
  %column = memref.subview %m[0, 2] [4, 1] [1, 1] : memref<4x6xi32> to memref<4xi32, strided<[6], offset: 2>>
  %square = memref.expand_shape %column [[0, 1]] output_shape [2, 2] : memref<4xi32, strided<[6], offset: 2>> into memref<2x2xi32, strided<[12, 6], offset: 2>>
  %table = memref.get_global @table : memref<2x2xi32>
  memref.copy %table, %square : memref<2x2xi32> to memref<2x2xi32, strided<[12, 6], offset: 2>>
  %flat = memref.collapse_shape %m [[0, 1]] : memref<4x6xi32> into memref<24xi32>
  %old = memref.atomic_rmw maxu %x, %flat[%c4] : (i32, memref<24xi32>) -> i32
  %2 = memref.atomic_rmw addi %old, %flat[%c8] : (i32, memref<24xi32>) -> i32
  %3 = memref.atomic_rmw xori %old, %flat[%c0] : (i32, memref<24xi32>) -> i32
  %counter = memref.get_global @counter : memref<i32>
  %4 = memref.generic_atomic_rmw %counter[] : memref<i32> {
  ^bb0(%now: i32):
    %next = arith.muli %now, %2 : i32
    memref.atomic_yield %next : i32
  }
  %5 = memref.load %counter[] : memref<i32>
  vector.print %5 : i32
  %bytes = memref.alloca() {alignment = 8} : memref<16xi8>
  %words = memref.view %bytes[%c0][] : memref<16xi8> to memref<4xi32>
  %long = memref.view %bytes[%c8][] : memref<16xi8> to memref<1xi64>
  linalg.fill ins(%old : i32) outs(%words : memref<4xi32>)
  %6 = memref.load %long[%c0] : memref<1xi64>
  vector.print %6 : i64
  %slots = memref.alloca() : memref<2xmemref<24xi32>>
  memref.store %flat, %slots[%c1] : memref<2xmemref<24xi32>>
  %loaded = memref.load %slots[%c1] : memref<2xmemref<24xi32>>
  memref.store %5, %loaded[%c1] : memref<24xi32>
  %p = memref.extract_aligned_pointer_as_index %loaded : memref<24xi32> -> index
  %q = memref.extract_aligned_pointer_as_index %column : memref<4xi32, strided<[6], offset: 2>> -> index
  %same = arith.cmpi eq, %p, %q : index
  vector.print %same : i1
  %new = memref.alloc(%c8) : memref<?xi32>
  linalg.fill ins(%x : i32) outs(%new : memref<?xi32>)
  %shorter = memref.realloc %new(%c4) : memref<?xi32> to memref<?xi32>
  return %shorter : memref<?xi32>
}
