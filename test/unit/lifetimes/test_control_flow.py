"""Branches, loops and conditions. Each fault stands beside its nearest correct twin."""

import re
from pathlib import Path

import pytest
from helpers.lifetimes import check, notes, outcome

from mlirguard.ir.bindings import run_passes
from mlirguard.ir.reading.parsing import parse
from mlirguard.lifetimes import analyze

PROGRAMS = sorted(Path(__file__).with_name("Inputs").glob("*.mlir"))


@pytest.mark.parametrize("passes", ["", "lower-affine,convert-scf-to-cf"], ids=["structured", "as blocks"])
@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_small_programs_get_their_expected_rules(path, passes):
    text = path.read_text()
    module = parse(text, path.name)
    # Lowered to blocks, a parallel loop no longer has pools of its own.
    if passes and not re.search("forall|parallel", text):
        run_passes(module, passes)
    expected = set(re.search("// expect: (.*)", text)[1].split(",")) - {"clean"}
    report = analyze(module, "entry")
    found = {str(finding.rule) for finding in report.findings}
    assert not report.gaps
    assert expected <= found <= (expected | {"leak"} if expected else set())


def guarded(first, second, setup=""):
    """Allocates under one flag, and frees under another."""
    return f"""{setup}
    %p = {first}
    %a = scf.if %p -> T {{
      %new = alloc
      scf.yield %new : T
    }} else {{
      scf.yield %in : T
    }}
    %q = {second}
    scf.if %q {{
    }} else {{
      free %a
    }}"""


HALF = "%h = arith.divui %n, %c64 : index\n%k = arith.divui %n, %c64 : index"
NARROW = "%i = arith.index_cast %n : index to i32\n%w = arith.index_cast %i : i32 to index\n%z = arith.constant 0 : i32"
LOADS = "%u = memref.load %in[%c0] : T\n%v = memref.load %in[%c0] : T\n%w = memref.load %in[%c1] : T"


@pytest.mark.parametrize(
    ("first", "second", "setup", "expected"),
    [
        ("arith.cmpi ult, %n, %c8 : index", "arith.cmpi uge, %n, %c8 : index", "", "proven"),
        ("arith.cmpi ult, %n, %c8 : index", "arith.cmpi ugt, %n, %c7 : index", "", "proven"),
        ("arith.cmpi ult, %n, %c8 : index", "arith.cmpi ugt, %n, %c8 : index", "", "invalid-free"),
        ("arith.cmpi slt, %n, %m : index", "arith.cmpi sle, %m, %n : index", "", "proven"),
        ("arith.cmpi slt, %n, %m : index", "arith.cmpi slt, %m, %n : index", "", "invalid-free"),
        ("arith.cmpi slt, %n, %c0 : index", "arith.constant true", "", "leak"),
        ("index.cmp eq(%n, %c3)", "index.cmp ne(%c3, %n)", "", "proven"),
        ("arith.cmpi eq, %h, %c2 : index", "arith.cmpi ne, %k, %c2 : index", HALF, "proven"),
        ("arith.cmpi eq, %h, %c2 : index", "arith.constant true", HALF, "leak"),
        ("arith.cmpi ugt, %h, %n : index", "arith.constant true", HALF, "proven"),
        ("arith.cmpi sgt, %i, %z : i32", "arith.cmpi sle, %w, %c0 : index", NARROW, "proven"),
        ("arith.cmpf olt, %x, %zero : f32", "arith.cmpf ule, %zero, %x : f32", "", "proven"),
        ("arith.cmpf olt, %x, %zero : f32", "arith.cmpf oge, %x, %zero : f32", "", "invalid-free?"),
        ("arith.cmpf olt, %u, %x : f32", "arith.cmpf uge, %v, %x : f32", LOADS, "proven"),
        ("arith.cmpf olt, %u, %x : f32", "arith.cmpf uge, %w, %x : f32", LOADS, "invalid-free? leak?"),
        (
            "arith.andi %f, %g : i1",
            "arith.select %f, %h, %true : i1",
            "%h = arith.xori %g, %true : i1",
            "proven",
        ),
        (
            "arith.ori %f, %g : i1",
            "arith.select %f, %h, %true : i1",
            "%h = arith.xori %g, %true : i1",
            "leak",
        ),
    ],
)
def test_conditions_that_are_computed_apart(first, second, setup, expected):
    assert outcome(check(guarded(first, second, setup))) == expected


def test_an_example_is_found_for_arithmetic_on_arguments():
    report = check(guarded("arith.cmpi eq, %h, %c2 : index", "arith.constant true", HALF))
    assert "path: when %n is 128" in notes(report.findings[0])


@pytest.mark.parametrize(("test", "expected"), [("%f", "proven"), ("%g", "leak")])
def test_an_assertion_rules_a_path_out(test, expected):
    assert outcome(check(f'cf.assert {test}, "no"\n%a = alloc\nscf.if %f {{\nfree %a\n}}')) == expected


def rotation(length):
    """A freed buffer moves down a line of carried values, and is used when it arrives."""
    names = [f"%v{i}" for i in range(length)]
    initial = ", ".join(f"{name} = {'%dead' if name == names[-1] else '%in'}" for name in names)
    types = ", ".join("T" * length)
    return f"""%dead = alloc
    free %dead
    %r:{length} = scf.for %i = %c0 to BOUND step %c1 iter_args({initial}) -> ({types}) {{
      use %v0
      scf.yield {", ".join([*names[1:], "%in"])} : {types}
    }}"""


@pytest.mark.parametrize(
    ("length", "bound", "expected"),
    [
        (9, "%n", "use-after-free"),
        (9, "%c8", "proven"),
        (8, "%c8", "use-after-free"),
        (40, "%n", "use-after-free?"),
    ],
)
def test_a_fault_is_found_however_late_it_comes(length, bound, expected):
    assert outcome(check(rotation(length).replace("BOUND", bound))) == expected


@pytest.mark.parametrize(
    ("last", "after", "expected"),
    [
        ("%c100", "%c100", "proven"),
        ("%c100", "%c64", "double-free"),
        ("%c64", "%c100", "leak"),
    ],
)
def test_a_free_in_one_late_iteration(last, after, expected):
    body = f"""%a = alloc
    %end = arith.addi %c100, %c1 : index
    scf.for %i = %c0 to %end step %c1 {{
      %now = arith.cmpi eq, %i, {last} : index
      %ever = arith.cmpi uge, %i, {after} : index
      %go = arith.{"andi" if expected == "leak" else "ori"} %now, %ever : i1
      scf.if %go {{
        free %a
      }}
    }}"""
    assert outcome(check(body)) == expected


@pytest.mark.parametrize(("otherwise", "expected"), [("free %a", "proven"), ("", "leak")])
def test_a_free_in_the_last_of_any_number_of_iterations(otherwise, expected):
    body = f"""%a = alloc
    %last = arith.subi %n, %c1 : index
    scf.for %i = %c0 to %n step %c1 {{
      use %a
      %done = arith.cmpi eq, %i, %last : index
      scf.if %done {{
        free %a
      }}
    }}
    %never = arith.cmpi eq, %n, %c0 : index
    scf.if %never {{
      {otherwise}
    }}"""
    report = check(body)
    assert outcome(report) == expected
    assert report.assumptions == ["%n is a size or a count: from 0 to 2^48"] or report.findings


@pytest.mark.parametrize(
    ("predicate", "expected"), [("uge", "proven"), ("sge", "proven"), ("ult", "invalid-free")]
)
def test_an_index_lies_below_its_bound(predicate, expected):
    body = f"""scf.for %i = %c0 to %n step %c1 {{
      %beyond = arith.cmpi {predicate}, %i, %n : index
      scf.if %beyond {{
        free %in
      }}
    }}"""
    assert outcome(check(body)) == expected


SWAPS = """%a = alloc
%b = alloc
%r:2 = scf.for %i = %c0 to {bound} step %c1 iter_args(%p = %a, %q = %b) -> (T, T) {{
  scf.yield %q, %p : T, T
}}
{after}"""
FREE_RESULTS = "free %r#1\nfree %r#0"
BY_PARITY = """%odd = arith.remui %n, %c2 : index
%swapped = arith.cmpi eq, %odd, %c1 : index
%top = arith.select %swapped, %r#0, %r#1 : T
free %top
free %a"""


@pytest.mark.parametrize(
    ("bound", "after", "expected"),
    [("%c100", FREE_RESULTS, "proven"), ("%c7", FREE_RESULTS, "lifo-order"), ("%n", BY_PARITY, "proven")],
)
def test_swapped_buffers_and_the_trip_count(bound, after, expected):
    assert outcome(check(SWAPS.format(bound=bound, after=after))) == expected


@pytest.mark.parametrize(("case", "expected"), [(3, "proven"), (4, "double-free leak")])
@pytest.mark.parametrize("passes", ["", "convert-scf-to-cf"])
def test_switch(case, expected, passes):
    body = f"""%a = alloc
    scf.index_switch %n
    case {case} {{
      free %a
      scf.yield
    }}
    default {{
    }}
    %other = arith.cmpi ne, %n, %c3 : index
    scf.if %other {{
      free %a
    }}"""
    assert outcome(check(body, passes=passes)) == expected


@pytest.mark.parametrize(("constraint", "expected"), [("s - 4 >= 0", "proven"), ("s - 4 == 0", "leak")])
def test_affine_if(constraint, expected):
    body = f"""%a = alloc
    affine.if affine_set<()[s] : ({constraint})>()[%n] {{
      free %a
    }}
    %small = arith.cmpi slt, %n, %c4 : index
    scf.if %small {{
      free %a
    }}"""
    assert outcome(check(body)) == expected


@pytest.mark.parametrize(
    "loop",
    [
        "scf.forall (%i, %j) in (%n, 4) {",
        "scf.parallel (%i, %j) = (%c0, %c0) to (%n, %m) step (%c1, %c1) {",
        "affine.parallel (%i, %j) = (0, 0) to (symbol(%n), 4) {",
    ],
)
@pytest.mark.parametrize(
    ("inside", "after", "expected"),
    [("free %b", "free %a", "proven"), ("", "free %a", "leak"), ("free %b\nfree %a", "", "lifo-order")],
)
def test_each_parallel_iteration_has_its_own_pool(loop, inside, after, expected):
    found = outcome(check(f"%a = alloc\n{loop}\n%b = alloc\nuse %a\n{inside}\n}}\n{after}"))
    assert found.split()[0] == expected


@pytest.mark.parametrize(("second", "expected"), [("free %b", "proven"), ("", "leak")])
def test_a_loop_with_two_ways_in(second, expected):
    body = f"""%a = alloc
    cf.cond_br %f, ^left(%a : T), ^right(%a : T)
    ^left(%l: T):
      free %l
      %new = alloc
      cf.br ^right(%new : T)
    ^right(%b: T):
      %v = memref.load %b[%c0] : T
      %again = arith.cmpf olt, %v, %x : f32
      cf.cond_br %again, ^left(%b : T), ^done
    ^done:
      {second}"""
    assert outcome(check(body)).rstrip("?") == expected


@pytest.mark.parametrize(("early", "expected"), [("free %t", "proven"), ("", "leak")])
def test_execute_region_with_blocks(early, expected):
    body = f"""%r = scf.execute_region -> T {{
      %t = alloc
      cf.cond_br %f, ^keep, ^drop
    ^keep:
      scf.yield %t : T
    ^drop:
      {early}
      %u = alloc
      scf.yield %u : T
    }}
    free %r"""
    assert outcome(check(body)) == expected


def test_nothing_leaks_on_a_path_that_never_ends():
    assert (
        outcome(check("%a = alloc\ncf.cond_br %f, ^spin, ^done\n^spin:\ncf.br ^spin\n^done:\nfree %a"))
        == "proven"
    )


@pytest.mark.parametrize(("inside", "expected"), [("free %t", "proven"), ("", "leak?")])
def test_an_allocation_in_the_body_of_a_linalg_op(inside, expected):
    body = f"""linalg.map outs(%in : T) (%old: f32) {{
      %t = alloc
      {inside}
      linalg.yield %x : f32
    }}"""
    assert outcome(check(body)) == expected
