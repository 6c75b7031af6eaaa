// An ordinary FileCheck test. It passes on MLIR 19, whose expansion of ceildivsi is wrong for -128.
// RUN: mlir-opt %s --arith-expand --split-input-file | FileCheck %s

// CHECK-LABEL: func @ceildivsi
// CHECK-NOT: arith.ceildivsi
func.func @ceildivsi(%x: i8) -> i8 {
  %seven = arith.constant 7 : i8
  %quotient = arith.ceildivsi %x, %seven : i8
  return %quotient : i8
}

// -----

// CHECK-LABEL: func @ceildivui
// CHECK-NOT: arith.ceildivui
func.func @ceildivui(%x: i8) -> i8 {
  %seven = arith.constant 7 : i8
  %quotient = arith.ceildivui %x, %seven : i8
  return %quotient : i8
}
