"""Frees that depend on arithmetic, which z3 rules out or finds arguments for."""

import itertools

import pytest
from helpers.lifetimes import check, notes, outcome


def frees_if(*lines):
    """Frees the caller's buffer if %c holds."""
    return "\n".join([*(f"%{line} : index" for line in lines), "scf.if %c {\nfree %in\n}"])


def swaps(start, step, then_swapped):
    """Frees two buffers that change places in each trip, in the order that %swapped calls for."""
    return f"""%a = alloc
    %b = alloc
    %r:2 = scf.for %i = %c{start} to %n step %c{step} iter_args(%p = %a, %q = %b) -> (T, T) {{
      scf.yield %q, %p : T, T
    }}
    %end = arith.maxsi %n, %c{start} : index
    %span = arith.subi %end, %c{start} : index
    %trips = arith.ceildivui %span, %c{step} : index
    {then_swapped}
    %top = arith.select %swapped, %r#0, %r#1 : T
    free %top
    free %a"""


def is_odd(value):
    return f"%bit = arith.andi {value}, %c1 : index\n%swapped = arith.cmpi ne, %bit, %c0 : index"


@pytest.mark.parametrize(("remainder", "expected"), [(3, "proven"), (4, "invalid-free")])
def test_a_multiple_of_four_is_never_odd(remainder, expected):
    lines = "a = arith.muli %n, %c4", "b = arith.remui %a, %c8", f"c = arith.cmpi eq, %b, %c{remainder}"
    assert outcome(check(frees_if(*lines))) == expected


def test_the_one_argument_that_leads_to_a_fault_is_named():
    lines = "k = arith.constant 864199", "a = arith.muli %n, %c7", "c = arith.cmpi eq, %a, %k"
    report = check(frees_if(*lines))
    assert outcome(report) == "invalid-free"
    assert "%n is 123457" in str(notes(report.findings[0]))


@pytest.mark.parametrize(("start", "step"), list(itertools.product((0, 1), (1, 2, 3))))
def test_the_parity_of_the_trips_is_followed(start, step):
    assert outcome(check(swaps(start, step, is_odd("%trips")))) == "proven"
    is_the_same = (start, step) == (0, 1)
    assert (outcome(check(swaps(start, step, is_odd("%end")))) == "proven") == is_the_same


def test_a_parity_that_goes_wrong_late_is_not_proven():
    capped = "%far = arith.constant 100000 : index\n%capped = arith.minui %trips, %far : index\n"
    assert outcome(check(swaps(0, 1, capped + is_odd("%capped")))) != "proven"


def test_a_sum_that_a_loop_computes_cannot_be_ruled_out():
    body = """%sum = scf.for %i = %c0 to %n step %c1 iter_args(%s = %c0) -> index {
      %t = arith.addi %s, %c2 : index
      scf.yield %t : index
    }
    """
    assert (
        outcome(check(body + frees_if("b = arith.andi %sum, %c1", "c = arith.cmpi ne, %b, %c0"))) == "unknown"
    )
