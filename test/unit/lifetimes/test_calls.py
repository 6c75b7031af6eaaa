"""Calls: in place, recursive and external."""

import pytest
from helpers.lifetimes import check, outcome


def recursive(before_call, after_call):
    return f"""func.func private @walk(%n: index, %outer: T) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %own = alloc
      {before_call}
      %more = arith.cmpi ugt, %n, %c0 : index
      scf.if %more {{
        %fewer = arith.subi %n, %c1 : index
        func.call @walk(%fewer, %own) : (index, T) -> ()
      }}
      use %outer
      {after_call}
      return
    }}"""


@pytest.mark.parametrize(
    ("before_call", "after_call", "expected"),
    [("", "free %own", "proven"), ("free %own", "", "use-after-free"), ("", "", "leak")],
)
def test_recursion(before_call, after_call, expected):
    report = check("func.call @walk(%n, %in) : (index, T) -> ()", recursive(before_call, after_call))
    assert outcome(report) == expected


BUILD = """func.func private @NAME(%n: index) -> T {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %result = alloc
  %more = arith.cmpi ugt, %n, %c0 : index
  scf.if %more {
    %fewer = arith.subi %n, %c1 : index
    %inner = func.call @OTHER(%fewer) : (index) -> T
    use %inner
    FREE
  }
  return %result : T
}"""


@pytest.mark.parametrize(("free", "expected"), [("free %inner", "proven"), ("", "lifo-order leak")])
def test_mutual_recursion_that_returns_new_buffers(free, expected):
    even = BUILD.replace("NAME", "even").replace("OTHER", "odd").replace("FREE", "free %inner")
    odd = BUILD.replace("NAME", "odd").replace("OTHER", "even").replace("FREE", free)
    assert outcome(check("%r = func.call @even(%n) : (index) -> T\nfree %r", even + odd)) == expected


def test_a_recursion_that_frees_its_argument_is_unknown():
    function = """func.func private @chain(%again: i1, %old: T) {
      free %old
      scf.if %again {
        %new = alloc
        func.call @chain(%again, %new) : (i1, T) -> ()
      }
      return
    }"""
    report = check("%a = alloc\nfunc.call @chain(%f, %a) : (i1, T) -> ()", function)
    assert outcome(report) == "unknown"
    assert "frees an argument of a recursive call" in report.gaps[0].message


@pytest.mark.parametrize(("made", "expected"), [("alloc", "proven"), ("memref.alloca() : T", "invalid-free")])
def test_a_callee_frees_its_argument(made, expected):
    sink = "func.func private @sink(%b: T) {\nfree %b\nreturn\n}"
    assert outcome(check(f"%a = {made}\nfunc.call @sink(%a) : (T) -> ()", sink)) == expected


@pytest.mark.parametrize(("after", "expected"), [("", "proven"), ("use %r", "use-after-free")])
def test_a_callees_stack_ends_with_it(after, expected):
    local = "func.func private @local() -> T {\n%s = memref.alloca() : T\nreturn %s : T\n}"
    assert outcome(check(f"%r = func.call @local() : () -> T\n{after}", local)) == expected


PRINT = "%u = memref.cast %a : T to memref<*xf32>\nfunc.call @show(%u) : (memref<*xf32>) -> ()"


@pytest.mark.parametrize(
    ("order", "expected"), [((PRINT, "free %a"), "proven"), (("free %a", PRINT), "use-after-free")]
)
def test_an_external_function_uses_its_arguments(order, expected):
    report = check("\n".join(["%a = alloc", *order]), "func.func private @show(memref<*xf32>)")
    assert outcome(report) == expected
    assert report.assumptions == [
        "@show has no body: it may use the buffers that it is given, but frees and keeps none"
    ]


@pytest.mark.parametrize(("frees", "expected"), [(0, "proven"), (1, "proven"), (2, "double-free")])
def test_an_external_function_returns_a_buffer_outside_the_pool(frees, expected):
    body = "%r = func.call @get() : () -> T\n%a = alloc\n" + "free %r\n" * frees + "free %a"
    report = check(body, "func.func private @get() -> T")
    assert outcome(report) == expected
    assert "may be freed once" in report.assumptions[0]


@pytest.mark.parametrize(("callee", "expected"), [("%known", "proven"), ("%either", "unknown")])
def test_indirect_calls(callee, expected):
    sinks = "\n".join(f"func.func private @{name}(%b: T) {{\nfree %b\nreturn\n}}" for name in ("one", "two"))
    body = f"""%known = func.constant @one : (T) -> ()
    %other = func.constant @two : (T) -> ()
    %either = arith.select %f, %known, %other : (T) -> ()
    %a = alloc
    func.call_indirect {callee}(%a) : (T) -> ()"""
    assert outcome(check(body, sinks)) == expected


ENDINGS = """func.func private @abort()
func.func private @never() { ub.unreachable }
func.func private @again(%f: i1) {
  scf.if %f {
    %false = arith.constant false
    func.call @again(%false) : (i1) -> ()
  }
  return
}"""
ABORT, TRAP = "func.call @abort() : () -> ()", '"llvm.intr.trap"() : () -> ()'
STOPS = [ABORT, TRAP, "func.call @never() : () -> ()", "scf.execute_region { ub.unreachable }"]


@pytest.mark.parametrize(
    "first",
    [
        *(f"scf.if %f {{ {stop} }}" for stop in STOPS),
        f"scf.for %i = %c0 to %n step %c1 {{ {ABORT} }}",
        "func.call @again(%f) : (i1) -> ()",
    ],
)
def test_a_path_that_may_not_return_hides_no_fault_on_the_others(first):
    assert outcome(check(f"{first}\n%a = alloc\nfree %a", ENDINGS)) == "proven"
    assert outcome(check(f"{first}\n%a = alloc", ENDINGS)) == "leak"


@pytest.mark.parametrize("stop", [*STOPS, ""])
def test_nothing_happens_after_a_run_has_stopped(stop):
    twice = check(f"%a = alloc\nscf.if %f {{\nfree %a\n{stop}\n}}\nfree %a", ENDINGS)
    overrun = check(f"{stop}\nmemref.store %x, %in[%c8] : T", ENDINGS)
    assert [outcome(twice), outcome(overrun)] == (
        ["proven"] * 2 if stop else ["double-free", "out-of-bounds"]
    )
