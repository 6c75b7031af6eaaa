// What mlirguard-check-layout adds to a module, to write to standard error with nothing but libc.
// cf.assert alone would not do: it cannot show numbers, and abort() drops what puts() has buffered.
func.func private @write(i32, index, index) -> index

func.func private @mlirguard_say(%text: memref<?xi8>, %from: index) {
  %stderr = arith.constant 2 : i32
  %c0 = arith.constant 0 : index
  %address = memref.extract_aligned_pointer_as_index %text : memref<?xi8> -> index
  %start = arith.addi %address, %from : index
  %size = memref.dim %text, %c0 : memref<?xi8>
  %length = arith.subi %size, %from : index
  %written = func.call @write(%stderr, %start, %length) : (i32, index, index) -> index
  return
}

func.func private @mlirguard_say_number(%number: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %ten = arith.constant 10 : index
  %end = arith.constant 21 : index
  %digit_zero = arith.constant 48 : i8
  %minus = arith.constant 45 : i8
  %digits = memref.alloca() : memref<21xi8>
  %negative = arith.cmpi slt, %number, %c0 : index
  %negated = arith.subi %c0, %number : index
  %magnitude = arith.select %negative, %negated, %number : index
  %left, %first = scf.while (%rest = %magnitude, %after = %end) : (index, index) -> (index, index) {
    %at = arith.subi %after, %c1 : index
    %last = arith.remui %rest, %ten : index
    %byte = arith.index_cast %last : index to i8
    %digit = arith.addi %byte, %digit_zero : i8
    memref.store %digit, %digits[%at] : memref<21xi8>
    %higher = arith.divui %rest, %ten : index
    %more = arith.cmpi ne, %higher, %c0 : index
    scf.condition(%more) %higher, %at : index, index
  } do {
  ^bb0(%rest: index, %after: index):
    scf.yield %rest, %after : index, index
  }
  %sign = arith.subi %first, %c1 : index
  memref.store %minus, %digits[%sign] : memref<21xi8>
  %from = arith.select %negative, %sign, %first : index
  %text = memref.cast %digits : memref<21xi8> to memref<?xi8>
  func.call @mlirguard_say(%text, %from) : (memref<?xi8>, index) -> ()
  return
}
