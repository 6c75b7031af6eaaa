"""Raw pointers, and the ops that no guard covers."""

import numpy as np
import pytest
from helpers.jit import TO_LLVM, finding, floats, program, run, values

from mlirguard.results import GapKind
from mlirguard.support.errors import Unsupported

FROM_A_MEMREF = """
  %address = memref.extract_aligned_pointer_as_index %a : memref<4xf32> -> index
  %word = arith.index_cast %address : index to i64
  %p = llvm.inttoptr %word : i64 to !llvm.ptr"""
ALLOCATED = "%a = memref.alloc() : memref<4xf32>" + FROM_A_MEMREF
FREE = "memref.dealloc %a : memref<4xf32>"
# Ways to get `%p`, the start of 16 bytes; and what ends them.
SOURCES = {
    "argument": (FROM_A_MEMREF.replace("%a ", "%m "), ""),
    "allocation": (ALLOCATED, FREE),
    "stack": ("%a = memref.alloca() : memref<4xf32>" + FROM_A_MEMREF, ""),
    "llvm.alloca": (
        "%n = llvm.mlir.constant(2 : i32) : i32\n%p = llvm.alloca %n x f64 : (i32) -> !llvm.ptr",
        "",
    ),
    "llvm global": ("%p = llvm.mlir.addressof @g : !llvm.ptr", ""),
    "malloc": (
        "%n = arith.constant 16 : i64\n%p = llvm.call @malloc(%n) : (i64) -> !llvm.ptr",
        "llvm.call @free(%p) : (!llvm.ptr) -> ()",
    ),
}
# Each touches element %i.
ACCESSES = [
    "%v = llvm.load %q : !llvm.ptr -> f32",
    "llvm.store %x, %q : f32, !llvm.ptr",
    "%v = llvm.atomicrmw fadd %q, %x monotonic : !llvm.ptr, f32",
    '"llvm.intr.memmove"(%p, %q, %four) <{isVolatile = false}> : (!llvm.ptr, !llvm.ptr, i64) -> ()',
    "llvm.call @put(%q, %x) : (!llvm.ptr, f32) -> ()",
]
LOAD, STORE = ACCESSES[:2]


def module(source, *lines):
    body = "\n".join(lines)
    return f"""
    llvm.mlir.global internal @g(dense<0.0> : tensor<4xf32>) : !llvm.array<4 x f32>
    llvm.mlir.global internal constant @c(dense<0.0> : tensor<4xf32>) : !llvm.array<4 x f32>
    llvm.func @malloc(i64) -> !llvm.ptr
    llvm.func @free(!llvm.ptr)
    llvm.func @put(%q: !llvm.ptr, %x: f32) {{
      llvm.store %x, %q : f32, !llvm.ptr
      llvm.return }}
    func.func @f(%m: memref<4xf32>, %i: i64) {{
      %x = arith.constant 9.0 : f32
      %four = arith.constant 4 : i64
      {source}
      %q = llvm.getelementptr %p[%i] : (!llvm.ptr, i64) -> !llvm.ptr, f32
      {body}
      return }}"""


def at(compiled, index):
    return compiled.run([floats(4), np.asarray(index)])


@pytest.mark.parametrize("name", SOURCES)
def test_an_access_is_judged_by_its_buffer(name):
    source, end = SOURCES[name]
    compiled = program(module(source, STORE, LOAD, end))
    assert values(at(compiled, 3))[0][3] == (9 if name == "argument" else 3)
    for index in (-1, 4, 100):
        assert finding(at(compiled, index), "out-of-bounds").details["offset"] == 4 * index


@pytest.mark.parametrize("access", ACCESSES)
def test_each_kind_of_access(access):
    compiled = program(module(ALLOCATED, access, FREE))
    values(at(compiled, 3))
    finding(at(compiled, 4), "out-of-bounds")
    finding(at(program(module(ALLOCATED, FREE, access)), 3), "use-after-free")


def test_the_whole_width_counts():
    compiled = program(
        module(ALLOCATED, "%v = llvm.load %q {alignment = 4} : !llvm.ptr -> vector<3xf32>", FREE)
    )
    values(at(compiled, 1))
    finding(at(compiled, 2), "out-of-bounds")


def test_a_constant_is_read_only():
    source = "%p = llvm.mlir.addressof @c : !llvm.ptr"
    values(at(program(module(source, LOAD)), 0))
    finding(at(program(module(source, STORE)), 0), "read-only-write")


def test_an_address_that_is_rebased_belongs_to_its_new_buffer():
    source = f"""{ALLOCATED.replace("%p =", "%old =")}
      %other = memref.extract_aligned_pointer_as_index %m : memref<4xf32> -> index
      %distance = arith.subi %other, %address : index
      %sum = arith.addi %address, %distance : index
      %bits = arith.index_cast %sum : index to i64
      %p = llvm.inttoptr %bits : i64 to !llvm.ptr"""
    compiled = program(module(source, STORE, FREE))
    assert values(at(compiled, 0))[0][0] == 9
    assert finding(at(compiled, 4), "out-of-bounds").details["buffer"] == "argument %m"


def test_memory_that_may_be_a_librarys_is_a_gap():
    source, end = SOURCES["malloc"]
    compiled = program(module(source, ACCESSES[-1], end))
    values(at(compiled, 3))
    done = at(compiled, 1 << 40)
    assert not done.findings and [gap.op for gap in done.gaps] == ["llvm.store"]


ASSEMBLY = '%r = llvm.inline_asm "neg $0.4s, $1.4s", "=w,w" %v : (vector<4xi32>) -> vector<4xi32>'
INTRINSIC = '%r = llvm.call_intrinsic "llvm.aarch64.neon.abs.v4i32"(%v) : (vector<4xi32>) -> vector<4xi32>'
DECLARED = "%r = llvm.call @llvm.aarch64.neon.abs.v4i32(%v) : (vector<4xi32>) -> vector<4xi32>"
GATHER = (
    "%r = llvm.intr.masked.load %p, %k {alignment = 4 : i32} : (!llvm.ptr, vector<4xi1>) -> vector<4xi32>"
)


@pytest.mark.parametrize(
    ("op", "lowering"),
    [
        *((op, lowering) for op in (ASSEMBLY, INTRINSIC, DECLARED) for lowering in (None, TO_LLVM)),
        (GATHER, None),
    ],
)
def test_what_has_no_guard_is_a_gap(op, lowering):
    text = f"""llvm.func @llvm.aarch64.neon.abs.v4i32(vector<4xi32>) -> vector<4xi32>
    func.func @f(%v: vector<4xi32>, %k: vector<4xi1>) -> vector<4xi32> {{
      %p = llvm.mlir.zero : !llvm.ptr
      {op}
      return %r : vector<4xi32> }}"""
    with pytest.raises(Unsupported) as raised:
        program(text, lowering=lowering)
    assert raised.value.gap.kind is GapKind.UNKNOWN_OP and raised.value.gap.op in op


def test_what_a_run_assumes():
    def assumed(text, **options):
        return " ".join(program(text, **options).assumptions)

    plain = "func.func @f() -> index { %n = arith.constant 1 : index\n return %n : index }"
    assert not assumed(plain)
    assert "fences" in assumed(plain, lowering=TO_LLVM)
    assert run(plain.replace("arith.constant 1 : index", "vector.vscale")).assumptions == ["vscale is 1"]
    assert "@malloc" in assumed(module(SOURCES["malloc"][0], STORE))
    assert "traced" in assumed(module(ALLOCATED, ACCESSES[-1]))
    assert not assumed(module(ALLOCATED, STORE))


@pytest.mark.parametrize("strides", ["0, 1", "1, 1", "?, 0"])
def test_a_view_that_overlaps_itself_can_be_read_and_not_written(strides):
    view = f"memref<3x4xf32, strided<[{strides}]>>"
    text = f"func.func @f(%a: {view}, %b: memref<3x4xf32>) {{ COPY\n return }}"
    steps = [4 * int(stride.replace("?", "2")) for stride in strides.split(",")]
    arguments = [np.lib.stride_tricks.as_strided(floats(8), (3, 4), steps), floats(3, 4)]
    read = run(text.replace("COPY", f"memref.copy %a, %b : {view} to memref<3x4xf32>"), *arguments)
    assert np.array_equal(values(read)[1], arguments[0])
    with pytest.raises(Unsupported, match="is written"):
        run(text.replace("COPY", f"memref.copy %b, %a : memref<3x4xf32> to {view}"), *arguments)
