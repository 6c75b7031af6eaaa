"""The pool, and the faults in a buffer's life."""

import numpy as np
import pytest
from helpers.jit import c_library, finding, floats, program, run, values

from mlirguard.ops import own_allocators
from mlirguard.results import Pool, Rule
from mlirguard.support.errors import InputError

M = "memref<4xf32>"


def body(*lines):
    """The first line given is line 4."""
    head = f"func.func @f(%arg: {M}) {{\n%c0 = arith.constant 0 : index\n%x = arith.constant 1.0 : f32\n"
    return head + "\n".join(lines) + "\nreturn }"


def alloc(name, marks=""):
    return f"%{name} = memref.alloc() {marks} : {M}"


def free(name):
    return f"memref.dealloc %{name} : {M}"


def store(name):
    return f"memref.store %x, %{name}[%c0] : {M}"


def go(*lines, **options):
    return run(body(*lines), floats(4), **options)


FIFO = (alloc("a"), alloc("b"), free("a"), free("b"))


def test_frees_newest_first():
    done = go(alloc("a"), alloc("b"), free("b"), alloc("c"), free("c"), free("a"))
    assert values(done) and (done.pool_peak_bytes, done.allocations) == (128, 3)


def test_frees_oldest_first():
    found = finding(go(*FIFO), "lifo-order")
    assert (found.location.line, found.allocation.line, found.notes[-1].location.line) == (6, 4, 5)
    assert found.message.startswith("%a is freed while %b")


@pytest.mark.parametrize("options", [{"pool": Pool.NONE}, {"ignored": frozenset({Rule.LIFO_ORDER})}])
def test_any_order_goes_if_asked(options):
    assert values(go(*FIFO, **options))


def test_heap_sites_are_outside_the_pool():
    done = go(alloc("a"), alloc("b", "{mlirguard.heap}"), free("a"), free("b"))
    assert values(done) and done.pool_peak_bytes == 64


def test_use_after_the_pool_reused_the_address():
    found = finding(go(alloc("a"), free("a"), alloc("b"), store("a"), free("b")), "use-after-free")
    assert [found.location.line, *(note.location.line for note in found.notes)] == [7, 4, 5]


@pytest.mark.parametrize(
    ("lines", "rule"),
    [
        ((alloc("a"), free("a"), free("a")), Rule.DOUBLE_FREE),
        ((free("arg"),), Rule.INVALID_FREE),
        ((f"%s = memref.alloca() : {M}", free("s")), Rule.INVALID_FREE),
        ((alloc("a", "{mlirguard.heap}"), free("a"), store("a")), Rule.USE_AFTER_FREE),
        ((alloc("a"), free("a"), f"memref.copy %a, %arg : {M} to {M}"), Rule.USE_AFTER_FREE),
        ((alloc("unused"),), Rule.LEAK),
    ],
)
def test_a_fault_and_ignoring_it(lines, rule):
    finding(go(*lines), rule)
    assert values(go(*lines, ignored=frozenset({rule})))


def test_a_leak_keeps_the_outputs():
    done = go("affine.for %i = 0 to 3 {", alloc("a"), store("arg"), "}")
    assert "(3 times)" in finding(done, "leak").message
    assert done.outputs[0].array[0] == 1


def test_a_stack_buffer_dies_with_its_scope():
    scope = f"%s = memref.alloca_scope -> {M} {{ %a = memref.alloca() : {M}\n {store('a')}\n memref.alloca_scope.return %a : {M} }}"
    assert values(go(scope))
    assert "scope ended" in finding(go(scope, store("s")), "use-after-free").message


@pytest.mark.parametrize("made", [f"{alloc('a')}\n{free('a')}", f"%a = memref.alloca() : {M}"])
def test_returning_a_dead_buffer(made):
    done = run(f"func.func @f() -> {M} {{ {made}\n return %a : {M} }}")
    assert "returns %a" in finding(done, "use-after-free").message and not done.outputs


def test_each_parallel_iteration_has_its_own_pool():
    loop = "scf.forall (%i) in (1) {"
    assert values(go(alloc("o"), loop, alloc("a"), free("a"), "}", free("o")))
    finding(go(alloc("o"), loop, alloc("a"), "}", free("o")), "leak")
    finding(go(alloc("o"), loop, free("o"), "}"), "lifo-order")


def test_clone_and_conditional_free():
    text = f"""
    func.func @f(%arg: {M}, %owned: i1) -> (i1, i1) {{
      %a = bufferization.clone %arg : {M} to {M}
      %b = bufferization.clone %a : {M} to {M}
      %yes = arith.constant true
      %kept:2 = bufferization.dealloc (%b, %b, %a : {M}, {M}, {M}) if (%yes, %yes, %owned) retain (%a, %arg : {M}, {M})
      bufferization.dealloc (%a : {M}) if (%kept#0)
      return %kept#0, %kept#1 : i1, i1
    }}"""
    assert values(run(text, floats(4), True))[:2] == [True, False]
    assert finding(run(text, floats(4), False), "leak").message.startswith("%a")


def test_realloc_moves_the_contents_and_ends_the_old_buffer():
    lines = [alloc("a"), store("a"), f"%b = memref.realloc %a : {M} to memref<900000xf32>"]
    lines += ["%v = memref.load %b[%c0] : memref<900000xf32>", f"memref.store %v, %arg[%c0] : {M}"]
    assert values(go(*lines, "memref.dealloc %b : memref<900000xf32>"))[0][0] == 1
    finding(go(*lines, store("a")), "use-after-free")


def test_the_users_own_ops():
    made = [f'%{name} = "mine.get"() : () -> {M}' for name in "ab"]
    freed = [f'"mine.put"(%{name}) : ({M}) -> ()' for name in "ab"]
    with own_allocators(["mine.get"], ["mine.put"]):
        assert values(go(*made, store("a"), *freed[::-1]))
        finding(go(*made, *freed), "lifo-order")


@pytest.mark.parametrize("type_", ["f32", "i32", "i1"])
def test_fresh_memory_differs_between_fills(type_):
    fresh = program(f"func.func @f() -> memref<3x{type_}> {{ %a = memref.alloc() : memref<3x{type_}>\n return %a : memref<3x{type_}> }}")  # fmt: skip
    first, second = (values(fresh.run([], refill=refill))[0] for refill in (False, True))
    assert np.all(first != second) and np.all(first != 0)


def test_sizes_that_cannot_be_allocated():
    sized = program("func.func @f(%n: index) { %a = memref.alloc(%n, %n) : memref<?x?xf32>\n memref.dealloc %a : memref<?x?xf32>\n return }")  # fmt: skip
    assert values(sized.run([np.asarray(0)])) == []
    finding(sized.run([np.asarray(-1)]), "crash")
    assert "ran out of memory" in sized.run([np.asarray(1 << 40)]).gaps[0].message


USER_POOL = """
#include <stdio.h>
#include <stdlib.h>
static char memory[4096], *tops[8];
static int count, used;
void *get(size_t bytes) { tops[count++] = memory + used; used += bytes; return tops[count - 1]; }
void put(void *buffer) {
  if (buffer != tops[--count]) { fputs("Corrupt stack detected", stderr); abort(); }
  used = (char *)buffer - memory;
}
"""


def test_the_users_own_pool(tmp_path):
    own = {"runtime_lib": c_library(tmp_path, USER_POOL), "alloc_fn": "get", "free_fn": "put"}
    assert values(go(alloc("a"), alloc("b"), store("a"), free("b"), free("a"), **own))
    found = finding(go(*FIFO, pool=Pool.NONE, **own), "crash")
    assert found.location.line == 6 and "Corrupt stack detected" in found.notes[-1].message
    with pytest.raises(InputError, match="has no function take"):
        go(**{**own, "alloc_fn": "take"})
