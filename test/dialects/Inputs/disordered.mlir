!row = memref<?xf32>
!buffer = memref<8xf32>

"my.func"() <{sym_name = "oldest_first", function_type = (!row) -> ()}> ({
^bb0(%row: !row):
  %c0 = arith.constant 0 : index
  %n = memref.dim %row, %c0 : !row
  %a = "my.alloc"(%n) <{alignment = 64}> : (index) -> !row
  %b = "my.alloc"(%n) : (index) -> !row
  "my.add"(%row, %row, %a) : (!row, !row, !row) -> ()
  "my.add"(%a, %a, %b) : (!row, !row, !row) -> ()
  "my.free"(%a) : (!row) -> ()
  memref.copy %b, %row : !row to !row
  "my.free"(%b) : (!row) -> ()
  "my.return"() : () -> ()
}) : () -> ()

func.func @carried(%data: !buffer, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %first = "my.alloc"() {thread_local} : () -> !buffer
  memref.copy %data, %first : !buffer to !buffer
  %last = scf.for %i = %c0 to %n step %c1 iter_args(%state = %first) -> !buffer {
    %next = "my.alloc"() {thread_local} : () -> !buffer
    linalg.sub ins(%data, %state : !buffer, !buffer) outs(%next : !buffer)
    "my.free"(%state) {thread_local} : (!buffer) -> ()
    scf.yield %next : !buffer
  }
  memref.copy %last, %data : !buffer to !buffer
  "my.free"(%last) {thread_local} : (!buffer) -> ()
  return
}

func.func @returned(%data: !buffer) -> !buffer {
  %result = "my.alloc"() : () -> !buffer
  memref.copy %data, %result : !buffer to !buffer
  return %result : !buffer
}
