"""The work that a proof takes, counted in the checker's own steps."""

import pytest
from helpers import buffer_shapes as shapes
from helpers.lifetimes import check, outcome

from mlirguard.ir.reading.parsing import parse
from mlirguard.lifetimes import StaticOptions, analyze


def analyzed(text, budget=None):
    return analyze(parse(text), "entry", StaticOptions(budget=budget))


@pytest.mark.parametrize(
    "shape",
    [
        shapes.nested_lifetimes,
        shapes.conditional_in_a_row,
        shapes.conditional_and_nested,
        shapes.conditional_inside_a_loop,
        shapes.loops_that_own_their_results,
        shapes.diamonds,
        shapes.call_tree,
    ],
)
@pytest.mark.parametrize("count", [200, 1000])
def test_work_grows_in_step_with_the_program(shape, count):
    assert outcome(analyzed(shape(count), budget=300 * count)) == "proven"


def test_a_chain_of_200_conditional_allocations():
    assert outcome(analyzed(shapes.conditional_chain(200))) == "proven"


def test_loops_nested_deeper_than_pythons_stack():
    assert outcome(analyzed(shapes.deep_loops(400))) == "proven"


def test_one_fault_among_200_conditional_allocations():
    text = shapes.conditional_and_nested(200).replace("scf.if %f77 {\nmemref", "scf.if %false {\nmemref")
    report = analyzed(text)
    assert outcome(report) == "lifo-order leak"
    assert report.findings[1].message == "%a77 is never freed"


def test_stock_deallocation_of_a_long_chain_is_followed_through_dealloc_helper():
    tensor = "tensor<8xf32>"
    links = [
        f"""%t{i + 1} = scf.if %f{i} -> {tensor} {{
          %e = tensor.empty() : {tensor}
          %r = linalg.exp ins(%t{i} : {tensor}) outs(%e : {tensor}) -> {tensor}
          scf.yield %r : {tensor}
        }} else {{
          scf.yield %t{i} : {tensor}
        }}"""
        for i in range(60)
    ]
    report = check(
        "\n".join([*links, f"%v = tensor.extract %t60[%c0] : {tensor}", "return %v : f32"]),
        arguments=", ".join([f"%t0: {tensor}", *(f"%f{i}: i1" for i in range(60))]),
        results="f32",
        passes="one-shot-bufferize{bufferize-function-boundaries},buffer-deallocation-pipeline",
        budget=200_000,
        ignored={"lifo-order"},
    )
    assert outcome(report) == "proven"


def test_a_spent_budget_is_unknown():
    report = analyzed(shapes.conditional_and_nested(200), budget=100)
    assert (report.findings, [gap.kind for gap in report.gaps]) == ([], ["limit"])
