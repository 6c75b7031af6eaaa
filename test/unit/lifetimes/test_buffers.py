"""The ways in which a buffer can be reached: through memory, pointers, tensors and unknown ops."""

import pytest
from helpers.lifetimes import check, module_of, outcome

from mlirguard.ir.locations import name_of
from mlirguard.lifetimes import heap_allocations
from mlirguard.results import Pool, Rule

SLOT = "%slot = memref.alloca() : memref<T>\n%a = alloc\nmemref.store %a, %slot[] : memref<T>\n"
LOAD = "%b = memref.load %slot[] : memref<T>\n"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (LOAD + "use %b\nfree %a", "proven"),
        ("free %a\n" + LOAD + "use %b", "use-after-free"),
        (LOAD + "free %b", "proven"),
        (LOAD + "free %b\nfree %a", "double-free"),
        ("memref.store %in, %slot[] : memref<T>\n" + LOAD + "free %b", "invalid-free leak"),
        (
            "%copy = memref.alloca() : memref<T>\nmemref.copy %slot, %copy : memref<T> to memref<T>\n%b = memref.load %copy[] : memref<T>\nfree %b",
            "proven",
        ),
    ],
)
def test_a_buffer_stored_in_a_memref(body, expected):
    assert outcome(check(SLOT + body)) == expected


TABLE = """%table = memref.alloca({sizes}) : memref<{size}xT>
%last = arith.subi {count}, %c1 : index
scf.for %i = %c0 to {count} step %c1 {{
  %a = alloc
  memref.store %a, %table[%i] : memref<{size}xT>
}}
scf.for %i = %c0 to {count} step %c1 {{
  %back = arith.subi %last, %i : index
  %a = memref.load %table[{index}] : memref<{size}xT>
  free %a
}}"""


@pytest.mark.parametrize(
    ("sizes", "size", "count", "index", "expected"),
    [
        ("", 64, "%c64", "%back", "proven"),
        ("", 64, "%c64", "%i", "lifo-order"),
        ("%n", "?", "%n", "%back", "unknown"),
    ],
)
def test_a_table_of_buffers(sizes, size, count, index, expected):
    assert outcome(check(TABLE.format(sizes=sizes, size=size, count=count, index=index))) == expected


@pytest.mark.parametrize(
    ("between", "expected"),
    [
        ("", "proven"),
        ("linalg.fill ins(%f : i1) outs(%flags : memref<2xi1>)", "proven"),
        ("linalg.fill ins(%g : i1) outs(%flags : memref<2xi1>)", "double-free leak"),
        ("memref.store %g, %flags[%c0] : memref<2xi1>", "proven"),
        ("func.call @change(%flags) : (memref<2xi1>) -> ()", "double-free? leak?"),
        (
            "%v = memref.subview %flags[1] [1] [1] : memref<2xi1> to memref<1xi1, strided<[1], offset: 1>>\nmemref.store %g, %v[%c0] : memref<1xi1, strided<[1], offset: 1>>",
            "double-free? leak?",
        ),
    ],
)
def test_a_flag_that_passes_through_memory(between, expected):
    body = f"""%flags = memref.alloca() : memref<2xi1>
    memref.store %f, %flags[%c1] : memref<2xi1>
    %a = alloc
    scf.if %f {{
      free %a
    }}
    {between}
    %freed = memref.load %flags[%c1] : memref<2xi1>
    scf.if %freed {{
    }} else {{
      free %a
    }}"""
    assert outcome(check(body, "func.func private @change(memref<2xi1>)")) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("%b = memref.realloc %a : T to T\nuse %b\nfree %b", "proven"),
        ("%b = memref.realloc %a : T to T\nuse %a\nfree %b", "use-after-free"),
        ("%b = memref.realloc %a : T to T", "leak"),
        ("%top = alloc\n%b = memref.realloc %a : T to T\nfree %b\nfree %top", "lifo-order"),
    ],
)
def test_realloc(body, expected):
    assert outcome(check(f"%a = alloc\n{body}")) == expected


def test_sizes_and_views_of_a_freed_buffer_are_no_use():
    body = "%a = alloc\nfree %a\n%d = memref.dim %a, %c0 : T\n%v = memref.cast %a : T to memref<?xf32>"
    assert outcome(check(body)) == "proven"


@pytest.mark.parametrize(("after", "expected"), [("", "proven"), ("use %r", "use-after-free")])
def test_alloca_scope(after, expected):
    body = f"%r = memref.alloca_scope -> T {{\n%s = memref.alloca() : T\nuse %s\nmemref.alloca_scope.return %s : T\n}}\n{after}"
    assert outcome(check(body)) == expected


@pytest.mark.parametrize(
    ("order", "expected"), [(("%b = alloc", "free %a"), "proven"), (("free %a", "%b = alloc"), "leak?")]
)
def test_a_freed_address_may_come_back(order, expected):
    body = "\n".join(["%a = alloc", *order, "bufferization.dealloc (%b : T) if (%true) retain (%a : T)"])
    assert (
        outcome(check(body.replace("bufferization.dealloc", "%kept = bufferization.dealloc"), pool=Pool.NONE))
        == expected
    )


POINTER = """%address = memref.extract_aligned_pointer_as_index %a : T -> index
%moved = arith.addi %address, %n : index
%integer = arith.index_cast %moved : index to i64
%pointer = llvm.inttoptr %integer : i64 to !llvm.ptr"""
DESCRIPTOR = "!llvm.struct<(ptr, ptr, i64, array<1 x i64>, array<1 x i64>)>"
UNPACKED = f"%d = builtin.unrealized_conversion_cast %a : T to {DESCRIPTOR}\n%pointer = llvm.extractvalue %d[1] : {DESCRIPTOR}"


@pytest.mark.parametrize("pointer", [POINTER, UNPACKED])
@pytest.mark.parametrize(
    "use", ["%v = llvm.load %pointer : !llvm.ptr -> f32", "func.call @kernel(%pointer) : (!llvm.ptr) -> ()"]
)
def test_raw_pointers(pointer, use):
    kernel = "func.func private @kernel(!llvm.ptr)"
    assert outcome(check(f"%a = alloc\n{pointer}\n{use}\nfree %a", kernel)) == "proven"
    assert outcome(check(f"%a = alloc\n{pointer}\nfree %a\n{use}", kernel)) == "use-after-free"


def test_a_buffer_handed_to_the_c_library_is_unknown():
    report = check(
        f"%a = alloc\n{POINTER}\nllvm.call @free(%pointer) : (!llvm.ptr) -> ()", "llvm.func @free(!llvm.ptr)"
    )
    assert outcome(report) == "unknown"


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        ('%y = "other.square"(%x) : (f32) -> f32\nfree %a', "unknown"),
        ('"other.consume"(%a) : (T) -> ()', "unknown"),
        ('%b = "other.make"() : () -> T\nfree %a', "unknown"),
        ('"other.later"() ({\nfree %a\n"other.end"() : () -> ()\n}) : () -> ()', "unknown"),
        ('"other.later"() ({\n"other.consume"(%a) : (T) -> ()\n}) : () -> ()', "unknown"),
    ],
)
def test_an_op_with_no_rule_is_a_gap(op, expected):
    report = check(f"%a = alloc\n{op}")
    assert outcome(report) == expected
    assert all(
        gap.kind == "unknown-op" and gap.op.startswith("other.") and gap.location for gap in report.gaps
    )
    lenient = check(f"%a = alloc\n{op}", doubts_every_unknown_op=False)
    assert outcome(lenient) == ("proven" if "square" in op else "unknown")


@pytest.mark.parametrize(("order", "expected"), [("ba", "proven"), ("ab", "lifo-order"), ("b", "leak")])
def test_a_projects_own_ops(order, expected):
    allocations = [f'%{name} = "rt.alloc"() : () -> T' for name in "ab"]
    body = "\n".join([*allocations, *(f'"rt.free"(%{name}) : (T) -> ()' for name in order)])
    report = check(body, alloc_ops=("rt.alloc",), free_ops=("rt.free",))
    assert (outcome(report), report.pooled_sites, report.free_sites) == (expected, 2, len(order))


TENSOR = "%a = alloc\n%t = bufferization.to_tensor %a restrict writable : T to tensor<8xf32>\n"
EXTRACT = "%v = tensor.extract %t[%c0] : tensor<8xf32>\n"
FILL = "%u = linalg.fill ins(%x : f32) outs(%t : tensor<8xf32>) -> tensor<8xf32>\n"


@pytest.mark.parametrize(
    ("body", "results", "expected"),
    [
        (EXTRACT + "free %a", "", "proven"),
        ("free %a\n" + EXTRACT, "", "use-after-free"),
        ("%b = bufferization.to_buffer %t : tensor<8xf32> to T\nfree %b", "", "proven"),
        ("return %t : tensor<8xf32>", "tensor<8xf32>", "proven"),
        (FILL + "return %u : tensor<8xf32>", "tensor<8xf32>", "proven"),
        (FILL, "", "leak"),
    ],
)
def test_buffers_wrapped_in_tensors(body, results, expected):
    assert outcome(check(TENSOR + body, results=results)) == expected


def test_buffers_made_from_tensors_belong_to_no_one():
    body = (
        "%t = tensor.empty() : tensor<8xf32>\n%b = bufferization.to_buffer %t : tensor<8xf32> to T\nuse %b\n"
    )
    assert outcome(check(body)) == "proven"
    assert outcome(check(body + "free %b")) == "unknown"


@pytest.mark.parametrize(
    ("kind", "op", "expected"),
    [
        ("constant", "memref.copy %table, %in : T to T", "proven"),
        ("constant", "memref.copy %in, %table : T to T", "read-only-write"),
        ("constant", "linalg.fill ins(%x : f32) outs(%table : T)", "read-only-write"),
        ("", "linalg.fill ins(%x : f32) outs(%table : T)", "proven"),
        (
            "constant",
            "%p = arith.cmpf olt, %x, %zero : f32\nscf.if %p {\nmemref.store %x, %table[%c0] : T\n}",
            "proven",
        ),
    ],
)
def test_writes_to_constants(kind, op, expected):
    table = f'memref.global "private" {kind} @table : T = dense<1.0>'
    assert outcome(check(f"%table = memref.get_global @table : T\n{op}", table)) == expected


def heap_names(body, before="", results="T"):
    return [name_of(op) for op in heap_allocations(module_of(body, before, results=results), ["entry"])]


def test_a_heap_site_can_reach_the_results_whatever_the_conditions():
    body = "%a = alloc\n%b = alloc\n%c = alloc\n%r = arith.select %true, %a, %c : T\nreturn %r : T"
    assert heap_names(body) == ["%a", "%c"]


def test_what_enters_a_call_leaves_through_that_call_alone():
    same = "func.func private @same(%b: T) -> T {\nreturn %b : T\n}"
    body = "%a = alloc\n%b = alloc\n%p = func.call @same(%a) : (T) -> T\n%q = func.call @same(%b) : (T) -> T\nreturn %q : T"
    assert heap_names(body, same) == ["%b"]


def test_a_heap_site_can_reach_the_results_through_memory():
    assert heap_names(SLOT + "%other = alloc\n" + LOAD + "return %b : T") == ["%a"]


MARKED = "%a = memref.alloc() {mlirguard.heap} : T\n%b = alloc\nfree %a\nfree %b"


def test_a_marked_site_is_listed_and_left_out_of_the_order():
    report = check(MARKED)
    assert outcome(report) == "proven"
    assert [(site.name, site.reason) for site in report.heap_sites] == [("%a", "it is marked mlirguard.heap")]
    assert outcome(check(MARKED.replace("free %a", ""))) == "leak"


def test_a_strict_pool_has_no_heap():
    assert outcome(check(MARKED, pool=Pool.STRICT)) == "lifo-order"
    assert outcome(check("%a = alloc\nfree %a", pool=Pool.STRICT)) == "proven"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "lifo-order use-after-free leak"),
        ({"pool": Pool.NONE}, "use-after-free leak"),
        ({"ignored": {Rule.LIFO_ORDER, Rule.USE_AFTER_FREE}}, "leak"),
        ({"ignored": {Rule.LIFO_ORDER, Rule.USE_AFTER_FREE, Rule.LEAK}}, "proven"),
    ],
)
def test_an_ignored_rule_neither_hides_nor_blocks_the_others(options, expected):
    assert outcome(check("%a = alloc\n%b = alloc\nfree %a\nuse %a", **options)) == expected


FLAGS = "memref<1xi1>"


@pytest.mark.parametrize(
    "first",
    [
        f"memref.store %true, %p[%c0] : {FLAGS}\nfree %a",
        f"linalg.fill ins(%true : i1) outs(%p : {FLAGS})\nfree %a",
        f"""%s = memref.alloca() : {FLAGS}
        memref.store %true, %s[%c0] : {FLAGS}
        memref.copy %s, %p : {FLAGS} to {FLAGS}
        free %a""",
        f"%early = memref.load %p[%c0] : {FLAGS}\nscf.if %early {{ free %a }}",
    ],
)
def test_a_flag_in_an_argument_keeps_its_value_only_if_no_other_overlaps_it(first):
    body = f"""%a = alloc
    {first}
    memref.store %false, %q[%c0] : {FLAGS}
    %freed = memref.load %p[%c0] : {FLAGS}
    scf.if %freed {{ }} else {{ free %a }}"""
    arguments = f"%p: {FLAGS}, %q: {FLAGS}"
    assert outcome(check(body, arguments=arguments)) == "proven"
    assert outcome(check(body, arguments=arguments, may_alias=True)) == "unknown"


@pytest.mark.parametrize(("otherwise", "expected"), [("free %a", "proven"), ("", "leak?")])
def test_one_load_of_a_flag_is_followed_though_arguments_overlap(otherwise, expected):
    body = f"%a = alloc\n%k = memref.load %p[%c0] : {FLAGS}\nscf.if %k {{ free %a }} else {{ {otherwise} }}"
    assert outcome(check(body, arguments=f"%p: {FLAGS}, %q: {FLAGS}", may_alias=True)) == expected
