"""Bounds, constants, claimed layouts and crashes, each beside what must not be reported."""

import numpy as np
import pytest
from helpers.jit import TO_LLVM, finding, floats, program, run, values

from mlirguard.results import Rule

GLOBALS = """
memref.global "private" @table : memref<7xi8> = dense<1>
memref.global "private" constant @fixed : memref<7xi8> = dense<1>"""
BUFFERS = {
    "pooled": "%b = memref.alloc() : memref<7xi8>",
    "heap": "%b = memref.alloc() {mlirguard.heap} : memref<7xi8>",
    "stack": "%b = memref.alloca() : memref<7xi8>",
    "global": "%b = memref.get_global @table : memref<7xi8>",
    "argument": "%b = memref.cast %arg : memref<7xi8> to memref<7xi8>",
}


def storing_into(made, marks=""):
    text = f"""func.func @f(%arg: memref<7xi8> {marks}, %at: index) {{
      {made}
      %v = memref.reinterpret_cast %b to offset: [%at], sizes: [], strides: [] : memref<7xi8> to memref<i8, strided<[], offset: ?>>
      %x = arith.constant 1 : i8
      memref.store %x, %v[] : memref<i8, strided<[], offset: ?>>
      return
    }}{GLOBALS}"""
    compiled = program(text, ignored=frozenset({Rule.LEAK}))
    return lambda at: compiled.run([np.zeros(7, np.int8), np.asarray(at)])


@pytest.mark.parametrize("kind", BUFFERS)
def test_one_byte_or_far_outside(kind):
    store_at = storing_into(BUFFERS[kind])
    assert values(store_at(0)) and values(store_at(6))
    for offset in (-1, 7, 192, 1 << 50):
        found = finding(store_at(offset), "out-of-bounds")
        assert (found.location.line, found.details["offset"], found.details["buffer_bytes"]) == (5, offset, 7)


def test_writes_to_what_is_read_only():
    constant = storing_into("%b = memref.get_global @fixed : memref<7xi8>")
    assert "the constant @fixed" in finding(constant(0), "read-only-write").message
    marked = storing_into(BUFFERS["argument"], "{bufferization.writable = false}")
    assert "argument %arg" in finding(marked(0), "read-only-write").message


def test_an_index_past_its_dimension_but_inside_the_buffer():
    text = "func.func @f(%m: memref<3x4xf32>, %i: index, %j: index) -> f32 { %v = memref.load %m[%i, %j] : memref<3x4xf32>\n return %v : f32 }"
    assert values(run(text, floats(3, 4), 1, 3))[0] == 7
    assert (
        "index 4 in dimension 1 of size 4" in finding(run(text, floats(3, 4), 1, 4), "out-of-bounds").message
    )


def test_a_linalg_op_whose_operands_disagree():
    add = program("""func.func @f(%a: memref<?xf32>, %b: memref<?xf32>) {
      linalg.add ins(%a, %a : memref<?xf32>, memref<?xf32>) outs(%b : memref<?xf32>)
      return }""")
    assert values(add.run([floats(3), floats(3)]))[1].tolist() == [0, 2, 4]
    assert values(add.run([floats(0), floats(0)]))[1].size == 0
    found = finding(add.run([floats(4), floats(3)]), "out-of-bounds")
    assert found.message.startswith("linalg.add writes 4 bytes past the end of argument %b")


def access(line, *arguments):
    return run(
        f"""func.func @f(%m: memref<2x3xf32>, %i: index, %j: index) {{
      %pad = arith.constant 0.0 : f32
      %v = arith.constant dense<1.0> : vector<4xf32>
      %two = vector.constant_mask [2] : vector<4xi1>
      %lanes = arith.constant dense<[0, 1, 99, -99]> : vector<4xi32>
      {line}
      return }}""",
        floats(2, 3),
        *arguments,
    )


@pytest.mark.parametrize(
    ("line", "inside", "outside"),
    [
        ("vector.store %v, %m[%i, %j] : memref<2x3xf32>, vector<4xf32>", (0, 2), (1, 0)),
        ("%r = vector.load %m[%i, %j] : memref<2x3xf32>, vector<2x2xf32>", (0, 1), (1, 0)),
        ("vector.maskedstore %m[%i, %j], %two, %v : memref<2x3xf32>, vector<4xi1>, vector<4xf32>", (1, 1), (1, 2)),
        ("%r = vector.transfer_read %m[%i, %j], %pad : memref<2x3xf32>, vector<4xf32>", (1, 50), (2, 0)),
        ("vector.transfer_write %v, %m[%i, %j] {in_bounds = [true]} : vector<4xf32>, memref<2x3xf32>", (0, 0), (1, 0)),
        ("vector.scatter %m[%i, %j][%lanes], %two, %v : memref<2x3xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32>", (1, 1), (1, 2)),
    ],
)  # fmt: skip
def test_only_the_lanes_that_are_accessed_count(line, inside, outside):
    assert values(access(line, *inside))
    assert finding(access(line, *outside), "out-of-bounds").location.line == 6


def test_a_view_outside_its_buffer_is_a_fault_only_when_accessed():
    type_ = "memref<1x?xf32, strided<[3, 1], offset: ?>>"
    view = f"%s = memref.subview %m[%i, 0] [1, %j] [1, 1] : memref<2x3xf32> to {type_}\n"
    fill = view + f"linalg.fill ins(%pad : f32) outs(%s : {type_})"
    assert values(access(view, 9, 9)) and values(access(fill, 9, 0))
    finding(access(fill, 9, 1), "out-of-bounds")


def test_a_result_that_reaches_outside_its_buffer():
    text = """func.func @f(%n: index) -> memref<?xf32> {
      %b = memref.alloc() : memref<4xf32>
      %v = memref.reinterpret_cast %b to offset: [0], sizes: [%n], strides: [1] : memref<4xf32> to memref<?xf32>
      return %v : memref<?xf32> }"""
    assert values(run(text, 4))[0].shape == (4,)
    assert finding(run(text, 5), "out-of-bounds").location.line == 4


STRIDED = "memref<?x?xf32, strided<[?, ?], offset: ?>>"


@pytest.mark.parametrize(
    ("claim", "claimed"),
    [
        (f"memref.cast %s : {STRIDED} to", "memref<?x?xf32>"),
        (f"memref.collapse_shape %s [[0, 1]] : {STRIDED} into", "memref<?xf32, strided<[?], offset: ?>>"),
    ],
)
def test_a_claimed_layout_must_hold_where_it_matters(claim, claimed):
    cast = program(f"""func.func @f(%m: memref<4x6xf32>, %rows: index, %columns: index, %stride: index) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %x = arith.constant 1.0 : f32
      %s = memref.reinterpret_cast %m to offset: [%c0], sizes: [%rows, %columns], strides: [%stride, %c1] : memref<4x6xf32> to {STRIDED}
      %c = {claim} {claimed}
      linalg.fill ins(%x : f32) outs(%c : {claimed})
      return }}""")

    def with_view(*numbers):
        return cast.run([floats(4, 6), *map(np.asarray, numbers)])

    assert values(with_view(2, 3, 3)) and values(with_view(1, 3, 6)) and values(with_view(2, 0, 6))
    assert "sizes [2, 3], strides [6, 1]" in finding(with_view(2, 3, 6), "layout").message


def test_a_cast_from_an_unknown_rank():
    text = """func.func @f(%m: memref<*xf32>) -> memref<?x2xf32> {
      %r = memref.cast %m : memref<*xf32> to memref<?x2xf32>
      return %r : memref<?x2xf32> }"""
    assert np.array_equal(values(run(text, floats(3, 2)))[0], floats(3, 2))
    finding(run(text, floats(2, 3)), "layout")
    finding(run(text, floats(2)), "layout")


def test_a_failed_assertion_keeps_its_message():
    text = 'func.func @f(%ok: i1) {\n cf.assert %ok, "sizes must match"\n return }'
    assert values(run(text, True)) == []
    found = finding(run(text, False), "crash")
    assert found.location.line == 2 and "sizes must match" in found.message


@pytest.mark.parametrize("type_", ["i32", "vector<2xi32>"])
def test_divisions(type_):
    def divide(name, left, right):
        text = f"func.func @f(%a: {type_}, %b: {type_}) -> {type_} {{ %c = arith.{name} %a, %b : {type_}\n return %c : {type_} }}"
        shape = (2,) if "vector" in type_ else ()
        return run(text, np.full(shape, left, np.int32), np.full(shape, right, np.int32))

    assert np.all(values(divide("divsi", -7, -1))[0] == 7)
    assert np.all(values(divide("remsi", -(1 << 31), -1))[0] == 0)
    assert "by zero" in finding(divide("remui", 1, 0), "crash").message
    assert "overflows" in finding(divide("divsi", -(1 << 31), -1), "crash").message


def test_a_wild_pointer_in_unguarded_code_is_a_crash_with_a_location():
    text = """func.func @f(%address: i64) -> i32 {
      %p = llvm.inttoptr %address : i64 to !llvm.ptr
      %v = llvm.load %p : !llvm.ptr -> i32
      return %v : i32 }"""
    found = finding(run(text, 64, lowering=TO_LLVM), "crash")
    assert "SIGSEGV at address 0x40" in found.message and found.location.line == 3


def test_endless_recursion():
    text = """func.func @f(%n: index) -> index {
      %c1 = arith.constant 1 : index
      %done = arith.cmpi eq, %n, %c1 : index
      cf.cond_br %done, ^end(%n : index), ^again
    ^again:
      %m = arith.subi %n, %c1 : index
      %r = call @f(%m) : (index) -> index
      %s = arith.addi %r, %r : index
      cf.br ^end(%s : index)
    ^end(%result: index):
      return %result : index }"""
    assert values(run(text, 5)) == [16]
    found = finding(run(text, 0), "crash")
    assert "stack overflows" in found.message and found.location.line == 7


def test_an_endless_loop_is_no_finding():
    done = program("func.func @f() { cf.br ^spin\n ^spin: cf.br ^spin }").run([], timeout=0.5)
    assert not done.findings and "ran out of time" in done.gaps[0].message


def test_a_copy_of_a_negative_size():
    view = "memref<?x?xf32, strided<[4, 1]>>"
    copy = program(f"""func.func @f(%a: memref<3x4xf32>, %b: memref<3x4xf32>, %n: index, %k: index) {{
      %from = memref.subview %a[0, 0] [%n, %k] [1, 1] : memref<3x4xf32> to {view}
      %to = memref.subview %b[0, 0] [%n, %k] [1, 1] : memref<3x4xf32> to {view}
      memref.copy %from, %to : {view} to {view}
      return }}""")

    def sized(*sizes):
        return copy.run([floats(3, 4), floats(3, 4), *map(np.asarray, sizes)])

    assert "negative size" in finding(sized(2, -1), "crash").message
    assert values(sized(2, 1)) and values(sized(0, -1))
