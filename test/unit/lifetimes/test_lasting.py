"""What lasts beyond an op or a call: globals, tensors, stack buffers, transfers and threads."""

import pytest
from helpers.lifetimes import check, outcome

SLOT = 'memref.global "private" @slot : memref<T> = uninitialized\n'
GET = "%s = memref.get_global @slot : memref<T>\n"
PUT = "memref.store %a, %s[] : memref<T>\n"
READ = "%b = memref.load %s[] : memref<T>\nuse %b\n"


def other(body, arguments=""):
    return f"func.func @other({arguments}) {{\n{body}\nreturn\n}}\n"


@pytest.mark.parametrize(
    ("writer", "expected"),
    [
        (other(f"{GET}%a = alloc\n{PUT}"), "proven"),
        (other(f"{GET}%a = alloc\n%o = alloc\nmemref.copy %o, %a : T to T\n{PUT}free %o"), "proven"),
        (other(f"{GET}%a = alloc\n{PUT}free %a"), "unknown"),
        (other(f"{GET}%a = memref.alloca() : T\n{PUT}"), "unknown"),
        (other(GET + PUT, "%a: T"), "unknown"),
        (
            other(f"{GET}%b = memref.load %s[] : memref<T>\nfree %b")
            + other(f"{GET}%a = alloc\n{PUT}").replace("other", "third"),
            "unknown",
        ),
    ],
)
def test_a_buffer_that_another_entry_leaves_in_a_global(writer, expected):
    report = check(GET + READ, SLOT + writer)
    assert outcome(report) == expected
    assert any("is live" in assumption for assumption in report.assumptions) == (expected == "proven")


@pytest.mark.parametrize(("put", "expected"), [(PUT, "proven"), (f"scf.if %f {{\n{PUT}}}\n", "unknown")])
def test_a_buffer_that_an_earlier_call_leaves_in_a_global(put, expected):
    assert outcome(check(f"{GET}%a = alloc\n{put}{READ}free %a", SLOT)) == expected


@pytest.mark.parametrize(("condition", "expected"), [("%true", "proven"), ("%f", "unknown")])
def test_an_address_that_an_earlier_call_leaves_in_a_global(condition, expected):
    before = 'memref.global "private" @where : memref<index> = dense<0>\nfunc.func private @at(index)'
    body = f"""%s = memref.get_global @where : memref<index>
    %a = alloc
    %p = memref.extract_aligned_pointer_as_index %a : T -> index
    scf.if {condition} {{ memref.store %p, %s[] : memref<index> }}
    %q = memref.load %s[] : memref<index>
    call @at(%q) : (index) -> ()
    free %a"""
    assert outcome(check(body, before)) == expected


@pytest.mark.parametrize(
    ("last", "expected"), [("memref.store %in, %s[] : memref<T>", "proven"), ("", "unknown")]
)
def test_a_freed_buffer_is_left_in_the_callers_memory(last, expected):
    assert outcome(check(f"%a = alloc\n{PUT}free %a\n{last}", arguments="%s: memref<T>, %in: T")) == expected


TENSOR = "tensor<8xf32>"
UPDATES = [
    f"%u = tensor.insert %x into %t[%c0] : {TENSOR}",
    f"%u = linalg.fill ins(%x : f32) outs(%t : {TENSOR}) -> {TENSOR}",
    f"%u = arith.addf %t, %t : {TENSOR}",
    f"""%u = scf.for %i = %c0 to %n step %c1 iter_args(%old = %t) -> {TENSOR} {{
      %new = tensor.insert %x into %old[%i] : {TENSOR}
      scf.yield %new : {TENSOR} }}""",
    f"""%v = vector.broadcast %x : f32 to vector<8xf32>
    %k = vector.create_mask %n : vector<8xi1>
    %u = vector.mask %k {{ vector.transfer_write %v, %t[%c0] : vector<8xf32>, {TENSOR} }} : vector<8xi1> -> {TENSOR}""",
]
EXTRACT = f"%e = tensor.extract %u[%c1] : {TENSOR}\n"


def wrapped(flags):
    return f"%a = alloc\n%t = bufferization.to_tensor %a {flags} : T to {TENSOR}\n"


@pytest.mark.parametrize("update", UPDATES)
def test_a_tensor_may_be_updated_in_place(update):
    start = wrapped("restrict writable") + update
    assert outcome(check(f"{start}\n{EXTRACT}free %a")) == "proven"
    assert outcome(check(f"{start}\nfree %a\n{EXTRACT}")) in ("unknown", "use-after-free")


def test_a_tensor_that_is_not_writable_is_copied():
    assert outcome(check(f"{wrapped('restrict')}{UPDATES[0]}\nfree %a\n{EXTRACT}")) == "proven"


@pytest.mark.parametrize(
    ("steps", "expected"),
    [("u", "proven"), ("eu", "proven"), ("tt", "double-free"), ("tu", "unknown"), ("ue", "unknown")],
)
def test_a_tensor_is_deallocated(steps, expected):
    lines = [EXTRACT if step == "e" else f"bufferization.dealloc_tensor %{step} : {TENSOR}" for step in steps]
    assert (
        outcome(check("\n".join([f"%t = bufferization.alloc_tensor() : {TENSOR}", UPDATES[1], *lines])))
        == expected
    )


@pytest.mark.parametrize(
    ("opening", "expected"),
    [
        ("scf.execute_region {BODY scf.yield }", "proven"),
        ("scf.forall (%i) in (1) {BODY}", "use-after-free"),
        ("scf.parallel (%i) = (%c0) to (%c1) step (%c1) {BODY}", "use-after-free"),
        ("affine.parallel (%i) = (0) to (1) {BODY}", "use-after-free"),
        ("omp.parallel {BODY omp.terminator }", "use-after-free?"),
        ("scf.for %i = %c0 to %c1 step %c1 {BODY}", "unknown"),
    ],
)
def test_a_stack_buffer_leaves_its_scope(opening, expected):
    start, made = "%s = memref.alloca() : memref<T>\n", f"\n%a = memref.alloca() : T\n{PUT}"
    assert outcome(check(start + opening.replace("BODY", made + READ))) == "proven"
    assert outcome(check(start + opening.replace("BODY", made) + "\n" + READ)) == expected


TAGS = "%tag = memref.alloca() : memref<2xi32>\n"


def dma(index="%c0", dialect="memref"):
    places = (
        f"%in[%c0], %a[%c0], %c8, %tag[{index}]"
        if dialect == "memref"
        else f"%in[0], %a[0], %tag[{index}], %c8"
    )
    return f"{dialect}.dma_start {places} : T, T, memref<2xi32>\n"


def wait(index="%c0", dialect="memref"):
    return f"{dialect}.dma_wait %tag[{index}], %c8 : memref<2xi32>\n"


def looped(body):
    return f"scf.for %i = %c0 to %n step %c1 {{\n{body}\n}}\n"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"%a = alloc\n{dma()}{wait()}free %a", "proven"),
        (f"%a = alloc\n{dma()}free %a\n{wait()}", "use-after-free"),
        (f"%a = alloc\n{dma('0', 'affine')}{wait('0', 'affine')}free %a", "proven"),
        (f"%a = alloc\n{dma('0', 'affine')}free %a\n{wait('0', 'affine')}", "use-after-free"),
        (f"%a = alloc\n{dma()}free %a", "unknown"),
        (f"%a = alloc\n{dma()}{wait('%c1')}free %a", "unknown"),
        (f"%a = alloc\n{dma()}scf.if %f {{ {wait()} }}\nfree %a", "unknown"),
        (looped(f"%a = alloc\n{dma('%i')}{wait('%i')}free %a"), "proven"),
        (looped(f"%a = alloc\n{dma('%i')}free %a\n{wait('%i')}"), "use-after-free"),
        (f"%a = alloc\n{looped(wait('%i') + dma('%i'))}free %a", "unknown"),
    ],
)
def test_a_transfer_uses_its_buffers_until_the_wait(body, expected):
    assert outcome(check(TAGS + body)) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("%a = alloc\nomp.master { use %a\nomp.terminator }\nfree %a", "proven"),
        ("omp.master { %a = alloc\nfree %a\nomp.terminator }", "proven"),
        ("%a = alloc\nomp.critical { free %a\nomp.terminator }", "proven"),
        ("%a = alloc\nomp.master { free %a\nomp.terminator }", "leak?"),
        ("%a = alloc\nomp.single { free %a\nomp.terminator }", "leak?"),
    ],
)
def test_what_only_one_thread_does(body, expected):
    assert outcome(check(f"omp.parallel {{\n{body}\nomp.terminator\n}}")) == expected


def test_the_master_frees_a_shared_buffer():
    body = "%a = alloc\nomp.parallel { omp.master { free %a\nomp.terminator }\nomp.terminator }"
    assert outcome(check(body, ignored={"lifo-order"})) == "unknown"
    assert "lifo-order" in outcome(check(body))


def test_a_reshape_reads_its_shape():
    start = "%s = memref.alloc() : memref<1xindex>\n"
    reshape = "%r = memref.reshape %in(%s) : (T, memref<1xindex>) -> memref<?xf32>\n"
    free = "memref.dealloc %s : memref<1xindex>\n"
    assert outcome(check(start + reshape + free)) == "proven"
    assert outcome(check(start + free + reshape)) == "use-after-free"
