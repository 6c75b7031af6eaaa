func.func private @gcd(%a: i32, %b: i32) -> i32 {
  %zero = arith.constant 0 : i32
  cf.br ^test(%a, %b : i32, i32)
^done:
  return %x : i32
^test(%x: i32, %y: i32):
  %ends = arith.cmpi eq, %y, %zero : i32
  cf.cond_br %ends, ^done, ^step
^step:
  %rest = arith.remsi %x, %y : i32
  cf.br ^test(%y, %rest : i32, i32)
}

func.func private @pick(%k: i32, %a: i32) -> i32 {
  cf.switch %k : i32, [default: ^out(%k : i32), 1: ^twice, -2: ^out(%a : i32)]
^twice:
  %sum = arith.addi %a, %a : i32
  return %sum : i32
^out(%r: i32):
  return %r : i32
}

func.func @f(%m: memref<6x6xi32>, %a: i32, %b: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c6 = arith.constant 6 : index
  %low = arith.constant -3 : i32
  %one = arith.constant 1 : i32
  %high = arith.constant 3 : i32
  %gcd = func.constant @gcd : (i32, i32) -> i32
  %0 = func.call_indirect %gcd(%a, %b) : (i32, i32) -> i32
  vector.print %0 : i32
  scf.for %k = %low to %high step %one : i32 {
    %1 = func.call @pick(%k, %a) : (i32, i32) -> i32
    vector.print %1 : i32
  }
  %2 = scf.parallel (%i, %j) = (%c0, %c1) to (%c6, %c6) step (%c1, %c1) init (%a) -> i32 {
    %v = memref.load %m[%i, %j] : memref<6x6xi32>
    scf.reduce(%v : i32) {
    ^bb0(%x: i32, %y: i32):
      %s = arith.addi %x, %y : i32
      scf.reduce.return %s : i32
    }
  }
  vector.print %2 : i32
  %3 = affine.parallel (%i) = (1) to (6) step (2) reduce ("muli") -> i32 {
    %v = affine.load %m[%i, 5 - %i] : memref<6x6xi32>
    affine.yield %v : i32
  }
  vector.print %3 : i32
  affine.for %i = 0 to 6 {
    affine.for %j = max affine_map<(i) -> (0, i - 2)>(%i) to min affine_map<(i) -> (6, i + 3)>(%i) step 2 {
      affine.if affine_set<(i, j) : (i - j - 1 >= 0, (i + j) mod 2 == 0)>(%i, %j) {
        affine.store %a, %m[%i, %j] : memref<6x6xi32>
      } else {
        affine.store %b, %m[%j ceildiv 2, (%i - 4) mod 6] : memref<6x6xi32>
      }
    }
    %n = affine.apply affine_map<(i) -> ((i * 7 - 9) floordiv 2)>(%i)
    %4:3 = affine.delinearize_index %n into (2, 3) : index, index, index
    %5 = affine.linearize_index [%4#2, %4#0, %4#1] by (5, %c6) : index
    %6 = affine.min affine_map<(n)[s] -> (n, s + 2, 9)>(%5)[%n]
    vector.print %6 : index
    %7 = scf.index_switch %i -> i32
    case 2 { scf.yield %a : i32 }
    case 5 { scf.yield %b : i32 }
    default { scf.yield %one : i32 }
    vector.print %7 : i32
  }
  %8:2 = scf.while (%x = %high, %y = %one) : (i32, i32) -> (i32, i32) {
    %goes = arith.cmpi sgt, %x, %low : i32
    scf.condition(%goes) %y, %x : i32, i32
  } do {
  ^bb0(%y: i32, %x: i32):
    %less = arith.subi %x, %one : i32
    %more = arith.muli %y, %high : i32
    scf.yield %less, %more : i32, i32
  }
  vector.print %8#0 : i32
  return
}
