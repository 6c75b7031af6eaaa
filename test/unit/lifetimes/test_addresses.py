"""An address stands for its buffer, however it travels."""

import pytest
from helpers.lifetimes import check, outcome

KERNELS = """
func.func private @at(index)
func.func private @all(memref<2xindex>)
func.func private @aligned(index) -> index
func.func private @by_pointer(!llvm.ptr)
"""
TAKE = "%a = alloc\n%p = memref.extract_aligned_pointer_as_index %a : T -> index\n"
TABLE = "%t = memref.alloca() : memref<2xindex>\n"
FILLED = TABLE + "memref.store %p, %t[%c0] : memref<2xindex>\n"
OF_TABLE = "%q = memref.extract_aligned_pointer_as_index %t : memref<2xindex> -> index\n"
VECTOR = "%v = vector.broadcast %p : index to vector<2xindex>\n"
THROUGH_VECTOR = VECTOR + "%q = vector.extract %v[0] : index from vector<2xindex>\n"
AT = "func.call @at(%q) : (index) -> ()\n"
ALL = "func.call @all(%t) : (memref<2xindex>) -> ()\n"

ROUTES = {
    "vector": (THROUGH_VECTOR, AT),
    "table": (FILLED, ALL),
    "address of a table": (FILLED + OF_TABLE, AT),
    "pointer to a table": (
        FILLED
        + OF_TABLE
        + "%i = arith.index_cast %q : index to i64\n%r = llvm.inttoptr %i : i64 to !llvm.ptr",
        "func.call @by_pointer(%r) : (!llvm.ptr) -> ()",
    ),
    "table of tables": (
        FILLED
        + OF_TABLE
        + "%u = memref.alloca() : memref<2xindex>\nmemref.store %q, %u[%c1] : memref<2xindex>",
        "func.call @all(%u) : (memref<2xindex>) -> ()",
    ),
    "unknown index": (
        TABLE + "memref.store %p, %t[%n] : memref<2xindex>\n%q = memref.load %t[%m] : memref<2xindex>",
        AT,
    ),
    "vector store": (TABLE + VECTOR + "vector.store %v, %t[%c0] : memref<2xindex>, vector<2xindex>", ALL),
    "body of a structured op": (
        TABLE
        + """linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
               outs(%t : memref<2xindex>) { ^bb0(%old: index): linalg.yield %p : index }""",
        ALL,
    ),
    "copy": (
        "%s = memref.alloca() : memref<2xindex>\nmemref.store %p, %s[%c0] : memref<2xindex>\n"
        + TABLE
        + "memref.copy %s, %t : memref<2xindex> to memref<2xindex>",
        ALL,
    ),
    "tensor": (
        "%v = tensor.from_elements %p : tensor<1xindex>\n%q = tensor.extract %v[%c0] : tensor<1xindex>",
        AT,
    ),
    "raw store": (
        TABLE
        + OF_TABLE
        + """%i = arith.index_cast %q : index to i64
        %r = llvm.inttoptr %i : i64 to !llvm.ptr
        %w = arith.index_cast %p : index to i64
        llvm.store %w, %r : i64, !llvm.ptr""",
        ALL,
    ),
    "distance from another buffer": (
        """%o = memref.extract_aligned_pointer_as_index %in : T -> index
        %d = arith.subi %p, %o : index
        %q = arith.addi %o, %d : index""",
        AT,
    ),
    "external function": ("%q = func.call @aligned(%p) : (index) -> index", AT),
    "counter": ("%e = arith.addi %p, %c64 : index", f"scf.for %q = %p to %e step %c4 {{\n{AT}}}"),
    "reduction": (
        """%q = scf.parallel (%i) = (%c0) to (%n) step (%c1) init (%c0) -> index {
          scf.reduce(%p : index) { ^bb0(%l: index, %r: index):
            %s = arith.maxui %l, %r : index
            scf.reduce.return %s : index } }""",
        AT,
    ),
}


@pytest.mark.parametrize("name", ROUTES)
def test_a_kernel_is_called_before_or_after_the_free(name):
    route, call = ROUTES[name]
    assert outcome(check(f"{TAKE}{route}\n{call}\nfree %a", KERNELS)) == "proven"
    assert outcome(check(f"{TAKE}{route}\nfree %a\n{call}", KERNELS)).rstrip("?") in (
        "unknown",
        "use-after-free",
    )


def looped(body):
    return f"scf.for %k = %c0 to %n step %c1 {{\n{body}\n}}\n"


BOTH = "memref.store %p, %t[%c0] : memref<2xindex>\nmemref.store %p, %t[%c1] : memref<2xindex>\n"
ANYWHERE = "memref.store %p, %t[%k] : memref<2xindex>\n"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (TABLE + looped(TAKE + BOTH + ALL + "free %a"), "proven"),
        (TABLE + looped(TAKE + ALL + BOTH + "free %a"), "unknown"),
        (TABLE + looped(TAKE + ANYWHERE + ALL + "free %a"), "unknown"),
        (TABLE + looped(TAKE + ANYWHERE + "free %a") + ALL, "unknown"),
        (looped(TAKE + THROUGH_VECTOR + AT + "free %a"), "proven"),
        (TABLE + TAKE + looped(ANYWHERE) + ALL + "free %a", "proven"),
    ],
)
def test_an_address_from_an_earlier_iteration(body, expected):
    assert outcome(check(body, KERNELS)) == expected


def test_each_call_of_a_helper_has_its_own_address():
    helper = f"func.func private @once() {{\n{TAKE}{THROUGH_VECTOR}{AT}free %a\nreturn\n}}"
    assert outcome(check("call @once() : () -> ()\n" * 2, KERNELS + helper)) == "proven"


def test_a_remainder_is_no_certain_use():
    body = f"{TAKE}%q = arith.remui %p, %c64 : index\nfree %a\n{AT}"
    assert outcome(check(body, KERNELS)) == "unknown"


def test_a_pointer_that_is_loaded_from_a_table_of_addresses():
    body = f"""{TAKE}{FILLED}{OF_TABLE}
    %i = arith.index_cast %q : index to i64
    %r = llvm.inttoptr %i : i64 to !llvm.ptr
    free %a
    %w = llvm.load %r : !llvm.ptr -> """
    assert outcome(check(body + "i64")) == "proven"
    assert outcome(check(body + "!llvm.ptr\n%e = llvm.load %w : !llvm.ptr -> f32")) == "unknown"


@pytest.mark.parametrize(("given", "expected"), [("%given", "proven"), ("%own", "use-after-free")])
def test_a_pointer_to_a_callees_stack(given, expected):
    callee = f"""func.func private @slot(%given: !llvm.ptr) -> !llvm.ptr {{
      %one = llvm.mlir.constant(1 : i64) : i64
      %own = llvm.alloca %one x f32 : (i64) -> !llvm.ptr
      return {given} : !llvm.ptr }}"""
    body = "%r = call @slot(%p) : (!llvm.ptr) -> !llvm.ptr\n%e = llvm.load %r : !llvm.ptr -> f32"
    assert outcome(check(body, callee, arguments="%p: !llvm.ptr")) == expected


@pytest.mark.parametrize(("inside", "after", "expected"), [(ALL, "", "proven"), ("", ALL, "unknown")])
def test_the_address_of_a_stack_buffer_leaves_a_parallel_loop(inside, after, expected):
    body = f"""scf.forall (%i) in (1) {{
      {TAKE.replace("alloc", "memref.alloca() : T")}{VECTOR}
      vector.store %v, %t[%c0] : memref<2xindex>, vector<2xindex>
      {inside} }}"""
    assert outcome(check(TABLE + body + after, KERNELS)) == expected
