"""The repair, on a program of each kind. Results come from native runs on a real stack."""

import itertools

import numpy as np
import pytest
from helpers.passes import apply, assert_repairs, broken_rules, module_of, run_on_pool

from mlirguard.flow.layout_in_time import timeline
from mlirguard.ir.bindings import run_passes, walk
from mlirguard.ir.locations import name_of
from mlirguard.ir.symbols import functions, signature
from mlirguard.plugins import PassRun, find_pass
from mlirguard.support import worker
from mlirguard.support.errors import InputError

CALLS = [
    [flag, count, np.arange(4, dtype=np.float32) + 1, np.zeros(4, np.float32)]
    for flag, count in itertools.product([False, True], range(5))
]


def program(body, before="", results=""):
    """`!m` is a buffer of four floats, `!d` one of any number; `@mix(a, b, c)` sets c to 2a - b."""
    return module_of(
        f"""
    !m = memref<4xf32>
    !d = memref<?xf32>
    {before}
    func.func @entry(%flag: i1, %n: index, %in: !m, %out: !m) -> ({results}) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %one = arith.constant 1.0 : f32
      %true = arith.constant true
      %false = arith.constant false
      {body}
      {"" if "return" in body else "return"}
    }}
    func.func private @mix(%a: !m, %b: !m, %c: !m) {{
      linalg.sub ins(%a, %b : !m, !m) outs(%c : !m)
      linalg.add ins(%c, %a : !m, !m) outs(%c : !m)
      return
    }}""".replace("mix!", ": (!m, !m, !m) -> ()")
    )


def allocations(module):
    return [name_of(op) for op in walk(module.operation) if op.name == "memref.alloc"]


OLDEST_FIRST = """
  %a = memref.alloc() : !m
  %b = memref.alloc() : !m
  memref.copy %in, %a : !m to !m
  func.call @mix(%a, %out, %b) mix!
  func.call @mix(%b, %a, %out) mix!
  memref.dealloc %a : !m
  memref.dealloc %b : !m"""

CARRIED = """
  %first = bufferization.clone %in : !m to !m
  %last = {loop} iter_args(%old = %first) -> !m {{
    %new = memref.alloc() : !m
    func.call @mix(%old, %out, %new) mix!
    memref.dealloc %old : !m
    {dialect}.yield %new : !m
  }}
  memref.copy %last, %out : !m to !m
  memref.dealloc %last : !m"""

REPAIRABLE = {
    "oldest first": OLDEST_FIRST,
    "in a loop body": f"scf.for %i = %c0 to %n step %c1 {{ {OLDEST_FIRST} }}",
    "in scf.forall": f"scf.forall (%i) in (1) {{ {OLDEST_FIRST} }}",
    "in scf.parallel": f"scf.parallel (%i) = (%c0) to (%c1) step (%c1) {{ {OLDEST_FIRST} }}",
    "carried by scf.for": CARRIED.format(loop="scf.for %i = %c0 to %n step %c1", dialect="scf"),
    "carried by affine.for": CARRIED.format(loop="affine.for %i = 0 to %n", dialect="affine"),
    "three generations at once": """
      %x = bufferization.clone %in : !m to !m
      %y = bufferization.clone %out : !m to !m
      %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%older = %x, %old = %y) -> (!m, !m) {
        %new = memref.alloc() : !m
        func.call @mix(%older, %old, %new) mix!
        memref.dealloc %older : !m
        scf.yield %old, %new : !m, !m
      }
      func.call @mix(%r#0, %r#1, %out) mix!
      memref.dealloc %r#0 : !m
      memref.dealloc %r#1 : !m""",
    "a carried argument is still written in place": """
      %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%old = %in, %owned = %false) -> (!m, i1) {
        %new = memref.alloc() : !m
        func.call @mix(%old, %out, %new) mix!
        memref.store %one, %old[%c1] : !m
        scf.if %owned { memref.dealloc %old : !m }
        scf.yield %new, %true : !m, i1
      }
      memref.copy %r#0, %out : !m to !m
      scf.if %r#1 { memref.dealloc %r#0 : !m }""",
    "a temporary under a yielded buffer": """
      %r = scf.if %flag -> !m {
        %temporary = bufferization.clone %in : !m to !m
        %kept = memref.alloc() : !m
        func.call @mix(%temporary, %out, %kept) mix!
        memref.dealloc %temporary : !m
        scf.yield %kept : !m
      } else {
        %other = bufferization.clone %in : !m to !m
        scf.yield %other : !m
      }
      memref.copy %r, %out : !m to !m
      memref.dealloc %r : !m""",
    "a size that is negative where it is not used": """
      %some = arith.cmpi ugt, %n, %c1 : index
      scf.if %flag {
        %r = scf.if %some -> !d {
          %under = memref.alloc() : !m
          %size = arith.subi %n, %c1 : index
          %a = memref.alloc(%size) : !d
          linalg.fill ins(%one : f32) outs(%a : !d)
          memref.dealloc %under : !m
          scf.yield %a : !d
        } else {
          %whole = memref.cast %in : !m to !d
          %b = bufferization.clone %whole : !d to !d
          scf.yield %b : !d
        }
        %v = memref.load %r[%c0] : !d
        memref.store %v, %out[%c1] : !m
        memref.dealloc %r : !d
      }""",
    "a size that is known late": """
      %a = bufferization.clone %in : !m to !m
      %v = memref.load %a[%c1] : !m
      %count = arith.fptosi %v : f32 to i64
      %size = arith.index_cast %count : i64 to index
      %b = memref.alloc(%size) : !d
      %w = memref.load %a[%c0] : !m
      linalg.fill ins(%w : f32) outs(%b : !d)
      memref.copy %a, %out : !m to !m
      memref.dealloc %a : !m
      %x = memref.load %b[%c1] : !d
      memref.store %x, %out[%c1] : !m
      memref.dealloc %b : !d""",
    "a carried buffer of one of two sizes": """
      %size = arith.addi %n, %c1 : index
      %first = memref.alloc(%size) : !d
      linalg.fill ins(%one : f32) outs(%first : !d)
      %whole = memref.cast %in : !m to !d
      %last = scf.for %i = %c0 to %n step %c1 iter_args(%old = %first) -> !d {
        %source = arith.select %flag, %old, %whole : !d
        %new = bufferization.clone %source : !d to !d
        memref.dealloc %old : !d
        scf.yield %new : !d
      }
      %length = memref.dim %last, %c0 : !d
      %word = arith.index_cast %length : index to i32
      %number = arith.sitofp %word : i32 to f32
      memref.store %number, %out[%c0] : !m
      memref.dealloc %last : !d""",
    "realloc": """
      %a = bufferization.clone %in : !m to !m
      %above = bufferization.clone %in : !m to !m
      %size = arith.addi %n, %c1 : index
      %b = memref.realloc %a(%size) : !m to !d
      %v = memref.load %b[%c0] : !d
      func.call @mix(%above, %in, %out) mix!
      memref.store %v, %out[%c1] : !m
      memref.dealloc %above : !m
      memref.dealloc %b : !d""",
    "the flag of bufferization.dealloc is used": """
      %a = bufferization.clone %in : !m to !m
      %b = bufferization.clone %out : !m to !m
      %kept = arith.select %flag, %a, %in : !m
      %owned = bufferization.dealloc (%a, %b : !m, !m) if (%true, %true) retain (%kept : !m)
      %number = arith.uitofp %owned : i1 to f32
      linalg.fill ins(%number : f32) outs(%out : !m)
      bufferization.dealloc (%kept : !m) if (%owned)""",
    "a loop of branches with two exits": """
      %first = bufferization.clone %in : !m to !m
      cf.br ^head(%c0, %first : index, !m)
    ^head(%i: index, %old: !m):
      %more = arith.cmpi ult, %i, %n : index
      cf.cond_br %more, ^body, ^end
    ^body:
      %new = memref.alloc() : !m
      func.call @mix(%old, %out, %new) mix!
      memref.dealloc %old : !m
      %next = arith.addi %i, %c1 : index
      cf.cond_br %flag, ^head(%next, %new : index, !m), ^early
    ^early:
      memref.copy %new, %in : !m to !m
      memref.dealloc %new : !m
      return
    ^end:
      memref.copy %old, %out : !m to !m
      memref.dealloc %old : !m
      return""",
}


@pytest.mark.parametrize("kind", REPAIRABLE)
def test_every_buffer_ends_up_pooled_and_in_order(kind):
    module = program(REPAIRABLE[kind])
    assert broken_rules(module) == {"lifo-order"}
    run = assert_repairs(module, CALLS)
    assert run.metrics["frees_moved"] > 0
    assert run.notes == []


def test_the_test_pool_does_stop_at_a_free_out_of_order():
    with pytest.raises(worker.Stopped) as stopped:
        run_on_pool(program(OLDEST_FIRST), CALLS)
    assert "corrupt stack" in stopped.value.output


def test_a_carried_buffer_gets_two_slots_at_its_own_location():
    module = program(REPAIRABLE["carried by scf.for"])
    apply("lifo", module)
    assert sorted(allocations(module)) == ["%first", "%new", "%new"]


MAKE = """
    func.func {visibility} @make(%from: !m) -> !m {{
      %temporary = bufferization.clone %from : !m to !m
      %made = memref.alloc() : !m
      linalg.add ins(%temporary, %from : !m, !m) outs(%made : !m)
      memref.dealloc %temporary : !m
      return %made : !m
    }}"""
CALLING_MAKE = """
  %a = func.call @make(%in) : (!m) -> !m
  %b = func.call @make(%a) : (!m) -> !m
  func.call @mix(%a, %b, %out) mix!
  memref.dealloc %a : !m
  memref.dealloc %b : !m"""


def test_callers_allocate_what_a_private_function_returned():
    module = program(CALLING_MAKE, MAKE.format(visibility="private"))
    assert_repairs(module, CALLS)
    made = signature(functions(module)["make"])
    assert (len(made.arguments), made.results) == (2, ())


def test_a_public_function_keeps_its_signature():
    module = program(CALLING_MAKE, MAKE.format(visibility=""))
    before = signature(functions(module)["make"])
    assert_repairs(module, CALLS)
    assert signature(functions(module)["make"]) == before


def test_a_callee_may_free_its_argument():
    consume = """func.func private @consume(%a: !m, %to: !m) {
      memref.copy %a, %to : !m to !m
      memref.dealloc %a : !m
      return
    }"""
    body = """
      %a = bufferization.clone %in : !m to !m
      %b = bufferization.clone %out : !m to !m
      func.call @consume(%a, %out) : (!m, !m) -> ()
      func.call @consume(%b, %in) : (!m, !m) -> ()"""
    assert_repairs(program(body, consume), CALLS)


def test_only_a_copy_of_a_carried_result_is_on_the_heap():
    body = REPAIRABLE["carried by scf.for"].replace("memref.dealloc %last", "return %last")
    module = program(body, results="!m")
    assert_repairs(module, CALLS)
    assert [buffer.pooled for buffer in timeline(module, "entry").buffers] == [True, True, True, False]


def test_a_growing_buffer_goes_to_the_heap_alone_and_a_note_says_why():
    body = f"""
      %first = memref.alloc(%c1) : !d
      %last = scf.for %i = %c0 to %n step %c1 iter_args(%old = %first) -> !d {{
        %length = memref.dim %old, %c0 : !d
        %longer = arith.addi %length, %c1 : index
        %new = memref.alloc(%longer) : !d
        {OLDEST_FIRST}
        memref.dealloc %old : !d
        scf.yield %new : !d
      }}
      memref.dealloc %last : !d"""
    first, new = assert_repairs(program(body), CALLS, marks=2).notes
    assert "%first" in first and "shares a free" in first
    assert "%new" in new and "its size is not known before the scf.for" in new

    # As results they are heap sites anyway, and need no mark.
    fill = "linalg.fill ins(%one : f32) outs(%last : !d)\nreturn %last"
    assert (
        assert_repairs(program(body.replace("memref.dealloc %last", fill), results="!d"), CALLS).notes == []
    )


def test_a_result_of_a_recursive_function_goes_to_the_heap():
    recursive = """func.func private @double(%n: index, %from: !m) -> !m {
      %c1 = arith.constant 1 : index
      %last = arith.cmpi ule, %n, %c1 : index
      %r = scf.if %last -> !m {
        %copy = bufferization.clone %from : !m to !m
        scf.yield %copy : !m
      } else {
        %less = arith.subi %n, %c1 : index
        %half = func.call @double(%less, %from) : (index, !m) -> !m
        %sum = memref.alloc() : !m
        linalg.add ins(%half, %half : !m, !m) outs(%sum : !m)
        memref.dealloc %half : !m
        scf.yield %sum : !m
      }
      return %r : !m
    }"""
    body = """
      %r = func.call @double(%n, %in) : (index, !m) -> !m
      memref.copy %r, %out : !m to !m
      memref.dealloc %r : !m"""
    notes = assert_repairs(program(body, recursive), CALLS, marks=2).notes
    assert all("a recursive function returns it" in note for note in notes)


def test_a_mark_of_the_users_is_respected():
    module = program(OLDEST_FIRST.replace("%a = memref.alloc()", "%a = memref.alloc() {mlirguard.heap}"))
    assert assert_repairs(module, CALLS, marks=1).notes == []


def test_a_buffer_whose_address_was_taken_is_not_freed_early():
    module = program(
        """
      %a = memref.alloc() : !m
      %address = memref.extract_aligned_pointer_as_index %a : !m -> index
      func.call @elsewhere(%address) : (index) -> ()
      memref.dealloc %a : !m
      %b = memref.alloc() : !m
      %c = memref.alloc() : !m
      func.call @mix(%in, %b, %c) mix!
      memref.dealloc %b : !m
      memref.dealloc %c : !m""",
        "func.func private @elsewhere(index)",
    )
    apply("lifo", module)
    text = str(module)
    assert broken_rules(module) == set()
    assert text.index("call @elsewhere") < text.index("memref.dealloc")


@pytest.mark.parametrize(
    ("rule", "old", "new"),
    [
        ("leak", "memref.dealloc %b : !m", ""),
        ("double-free", "memref.dealloc %b", "memref.dealloc %b : !m\nmemref.dealloc %b"),
        ("use-after-free", "memref.dealloc %b", "memref.copy %a, %out : !m to !m\nmemref.dealloc %b"),
        ("invalid-free", "memref.dealloc %b", "memref.dealloc %in : !m\nmemref.dealloc %b"),
        ("leak", "memref.dealloc %b : !m", "scf.if %flag { memref.dealloc %b : !m }"),
    ],
)
def test_a_fault_is_never_repaired_away(rule, old, new):
    module = program(OLDEST_FIRST.replace(old, new))
    run = apply("lifo", module)
    assert rule in broken_rules(module)
    assert rule == "invalid-free" or run.notes == [
        f"mlirguard-lifo left @entry as it is: a repair would hide a fault: {rule}"
    ]


def test_an_unknown_op_leaves_the_program_as_it_is():
    module = program(
        OLDEST_FIRST.replace("memref.copy %in, %a : !m to !m", '"their.launch"(%a) : (!m) -> ()')
    )
    before = str(module)
    (note,) = apply("lifo", module).notes
    assert "cannot follow buffers through their.launch" in note
    assert str(module) == before


def test_one_faulty_entry_does_not_hold_back_another():
    module = program(OLDEST_FIRST, "func.func @leaky() { %lost = memref.alloc() : !m\n return }")
    (note,) = apply("lifo", module).notes
    assert "left @leaky as it is" in note
    assert broken_rules(module) == set()


def test_buffers_that_take_turns_share_the_pool():
    steps = "".join(
        f"%b{k} = memref.alloc() : !m\nfunc.call @mix(%b{k - 1}, %in, %b{k}) mix!\n" for k in range(1, 15)
    )
    frees = "".join(f"memref.dealloc %b{k} : !m\n" for k in range(15))
    module = program(
        f"%b0 = bufferization.clone %in : !m to !m\n{steps}memref.copy %b14, %out : !m to !m\n{frees}"
    )
    assert timeline(module, "entry").peak_bytes == 15 * 64
    assert assert_repairs(module, CALLS).metrics["lower_bound_bytes"] == 2 * 64
    # A chain of 2^k - 1 buffers nests k deep.
    assert timeline(module, "entry").peak_bytes == 4 * 64


def test_an_option_is_refused():
    with pytest.raises(InputError, match="has no option 'fast'"):
        find_pass("mlirguard-lifo")(program(""), PassRun({"fast": "true"}))


@pytest.mark.parametrize("name", ["dealloc_helper", "dealloc_helper_0", "dealloc_helper_demo"])
@pytest.mark.parametrize("visibility", ["", "private"])
def test_a_function_that_is_only_named_like_the_stock_helper_is_repaired(name, visibility):
    module = module_of(str(program(OLDEST_FIRST)).replace("func @entry", f"func {visibility} @{name}"))
    assert apply("lifo", module).metrics["frees_moved"] > 0


@pytest.mark.parametrize(("statement", "is_erased"), [("", True), ("vector.print %c0 : index", False)])
def test_only_a_helper_that_touches_nothing_else_is_erased(statement, is_erased):
    frees = "bufferization.dealloc (%a, %b : !m, !m) if (%true, %true)"
    module = program(OLDEST_FIRST[: OLDEST_FIRST.index("memref.dealloc")] + frees)
    run_passes(module, "bufferization-lower-deallocations")
    before, _, after = str(module).rpartition("return")
    module = module_of(f"{before}{statement}\nreturn{after}")
    apply("lifo", module)
    assert ("call @dealloc_helper" not in str(module)) == is_erased
    assert broken_rules(module) == set()


def test_a_buffer_lives_as_long_as_its_distinct_twin_is_used():
    twin = "%t = memref.distinct_objects %a : !m\nfunc.call @mix(%b, %t, %out) mix!\nmemref.dealloc %a"
    module = program(OLDEST_FIRST.replace("func.call @mix(%b, %a, %out) mix!\n  memref.dealloc %a", twin))
    apply("lifo", module)
    text = str(module)
    assert text.rindex("call @mix") < text.index("memref.dealloc")


def test_a_function_whose_address_is_taken_keeps_its_signature():
    fresh = "func.func private @fresh() -> !m { %r = memref.alloc() : !m\n return %r : !m }"
    module = program(OLDEST_FIRST + "\n%f = func.constant @fresh : () -> !m", fresh)
    assert apply("lifo", module).notes == []
    assert signature(functions(module)["fresh"]).arguments == ()
