import pytest
from helpers.product import BUFFERIZE, CHAIN, EXAMPLES, PASSES, check, needs, rules, write

import mlirguard

RECURRENCE = (EXAMPLES / "recurrence.mlir").read_text()


@pytest.fixture
def load(tmp_path):
    return [write(tmp_path, "passes.py", PASSES)]


def blamed(result):
    return [(finding.rule.value, finding.pass_name) for finding in result.findings]


def test_a_composite_gives_the_pass_inside_and_what_it_changed():
    (finding,) = check(CHAIN, pipeline="symbol-dce, upstream, cse").findings
    assert (finding.pass_name, finding.inner_pass) == (
        "buffer-deallocation-pipeline",
        "ownership-based-buffer-deallocation",
    )
    assert any(line.startswith("+") and "dealloc" in line for line in finding.diff.splitlines())


@pytest.mark.parametrize(
    ("pipeline", "found"),
    [
        ("swap, default", [("mismatch", "swap")]),
        ("default, swap, canonicalize", [("mismatch", "swap")]),
        ("swap, default, swap", []),
        ("swap{op=linalg.add}, default", []),
        ("default, drop-free", [("leak", "drop-free")]),
        ("upstream, mlirguard-lifo, symbol-dce", []),
    ],
)
def test_the_guilty_pass_is_named(load, pipeline, found):
    assert blamed(check(CHAIN, pipeline=pipeline, load=load)) == found


def test_a_fault_that_goes_and_comes_back_is_blamed_on_its_return(tmp_path):
    again = PASSES + '\n\nmlirguard.python_pass("swap-again")(swap)\n'
    result = check(
        CHAIN, pipeline="swap, swap, default, swap-again", load=[write(tmp_path, "passes.py", again)]
    )
    assert blamed(result) == [("mismatch", "swap-again")]


MARKING = """

@mlirguard.python_pass("mark")
def mark(module, run):
    with ir.InsertionPoint(ops(module, "func.return")[0]):
        ir.Operation.create("my.marker")


@mlirguard.python_pass("unmark")
def unmark(module, run):
    ops(module, "my.marker")[0].erase()
"""


@pytest.mark.parametrize(
    ("pipeline", "guilty", "note"),
    [
        ("cse, mark, symbol-dce, swap, unmark, default", None, "brought in by mark, swap or unmark;"),
        ("mark, unmark, swap, default", "swap", None),
        ("swap, mark, unmark, default", "swap", None),
    ],
)
def test_ir_that_cannot_be_judged_leaves_a_range(tmp_path, pipeline, guilty, note):
    """No engine knows the marker."""
    text = CHAIN.replace("%second = tensor.empty() : tensor<4x6xf32>", "").replace("%second", "%first")
    text = text.replace("%out = tensor.empty() : tensor<4x6xf32>", "").replace("%out", "%first")
    (finding,) = check(text, pipeline=pipeline, load=[write(tmp_path, "p.py", PASSES + MARKING)]).findings
    assert (finding.rule, finding.pass_name) == ("mismatch", guilty)
    ranges = [each.message for each in finding.notes if "cannot be judged" in each.message]
    assert [note in message for message in ranges] == [True] * bool(note)


SCHEDULE = """
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %sub = transform.structured.match ops{["linalg.sub"]} in %root : (!transform.any_op) -> !transform.any_op
    %generic = transform.structured.generalize %sub : (!transform.any_op) -> !transform.any_op
    %function = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %freed = transform.apply_registered_pass "ownership-based-buffer-deallocation" to %function : (!transform.any_op) -> !transform.any_op
    transform.apply_cse to %freed : !transform.any_op
    transform.yield
  }
}
"""


def test_inside_a_schedule_the_step_is_named(tmp_path):
    path = write(tmp_path, "schedule.mlir", SCHEDULE)
    pipeline = (
        f"{BUFFERIZE}, transform-preload-library{{transform-library-paths={path}}}, transform-interpreter"
    )
    (finding,) = check(CHAIN, pipeline=f"{pipeline}, bufferization-lower-deallocations").findings
    assert (finding.pass_name, finding.inner_pass) == (
        "transform-interpreter",
        "transform.apply_registered_pass",
    )
    assert (finding.notes[-1].location.file, finding.notes[-1].location.line) == (str(path), 7)


def test_a_dropped_fill_is_an_uninitialized_read(load):
    assert blamed(check(RECURRENCE, pipeline="default, drop-fill", load=load)) == [
        ("uninitialized-read", "drop-fill")
    ]


def test_a_fault_of_the_source_blames_no_pass():
    leaky = "func.func @f(%m: memref<2xf32>) {\n%a = memref.alloc() : memref<2xf32>\nmemref.copy %m, %a : memref<2xf32> to memref<2xf32>\nreturn\n}"
    assert blamed(check(leaky, pipeline="symbol-dce, cse")) == [("leak", None)]


@pytest.mark.parametrize(
    ("name", "rule"), [("give-up", "pass-failed"), ("die", "pass-crash"), ("drop-return", "invalid-ir")]
)
def test_a_pass_that_breaks_down_is_a_finding(load, name, rule):
    assert blamed(check(CHAIN, pipeline=f"cse, {name}, default", load=load)) == [(rule, name)]


def test_a_pass_that_hangs_is_named(load):
    result = check(CHAIN, pipeline="cse, hang", load=load, timeout=2)
    assert result.verdict == "unknown"
    assert "the pass hang ran out of time" in result.reasons[0]


def test_a_failure_inside_a_composite_is_named():
    (finding,) = check(CHAIN, pipeline="default, buffer-deallocation-pipeline").findings
    assert (finding.rule, finding.inner_pass) == ("pass-failed", "ownership-based-buffer-deallocation")


@needs("mlir-opt-19")
def test_the_legacy_pass_shows_the_original_fault():
    pipeline = f"{BUFFERIZE}, func.func(buffer-deallocation)"
    graph = (EXAMPLES / "rmsnorm.mlir").read_text().replace("4096x", "16x").replace("x4096", "x16")
    result = check(graph, opt="mlir-opt-19", pipeline=pipeline)
    assert blamed(result) == [("lifo-order", "buffer-deallocation")]
    assert result.findings[0].message.startswith("%projection is freed")
    assert check(graph, opt="mlir-opt-19", pipeline=f"{pipeline}, mlirguard-lifo").verdict == "pass"


@needs("mlir-opt-19", "mlir-opt-22")
@pytest.mark.parametrize("tool", ["mlir-opt-19", "mlir-opt-22"])
def test_another_mlir_runs_flags_and_python_passes(tool, load):
    flags = '--one-shot-bufferize="bufferize-function-boundaries" --buffer-loop-hoisting -buffer-deallocation-pipeline'
    (finding,) = check(CHAIN, opt=tool, pipeline=flags).findings
    assert (finding.pass_name, finding.inner_pass) == (
        "buffer-deallocation-pipeline",
        "ownership-based-buffer-deallocation",
    )
    assert blamed(check(CHAIN, opt=tool, pipeline="cse, swap, default", load=load)) == [("mismatch", "swap")]
    assert "unknown pass 'nope'" in check(CHAIN, opt=tool, pipeline="cse, nope").reasons[0]


# mlir-opt-22 with a dialect, a plug-in and some faulty passes of its own.
FOO_OPT = """\
#!/bin/sh
case "$*" in
  *--dump-pass-pipeline*) echo "Pass Manager with 1 passes:" >&2; exit 0;;
  *foo-crash*) kill -SEGV $$;;
  *foo-hang*) exec sleep 600;;
  *foo-invalid*--verify-each=false*) exec cat;;
  *foo-invalid*|*foo-fail*) echo "<stdin>:2:12: error: no good" >&2; exit 1;;
  --plug-in*) shift; sed 's/foo.empty/tensor.empty()/' | mlir-opt-22 "$@"; exit;;
esac
exec mlir-opt-22 "$@"
"""


@pytest.fixture
def foo_opt(tmp_path):
    path = write(tmp_path, "my tools/foo-opt", FOO_OPT)
    path.chmod(0o755)
    return path


@needs("mlir-opt-22")
@pytest.mark.parametrize(
    ("name", "rule"),
    [("foo-fail", "pass-failed"), ("foo-crash", "pass-crash"), ("foo-invalid", "invalid-ir")],
)
def test_a_tools_pass_that_breaks_down_is_a_finding(foo_opt, name, rule):
    assert blamed(check(CHAIN, opt=foo_opt, pipeline=f"symbol-dce, {name}, cse")) == [(rule, name)]


@needs("mlir-opt-22")
def test_a_tools_pass_that_hangs_is_named(foo_opt):
    result = check(CHAIN, opt=foo_opt, pipeline="cse, foo-hang", timeout=2)
    assert (result.verdict, rules(result)) == ("unknown", [])
    assert "foo-hang" in result.reasons[0]


@needs("mlir-opt-22")
def test_syntax_that_only_the_tool_knows_is_read_through_it(foo_opt):
    text = CHAIN.replace("tensor.empty()", "foo.empty")
    assert check(text, opt=foo_opt).verdict == "error"
    assert check(text, opt=foo_opt, opt_arg=["--plug-in"]).verdict == "pass"


def test_a_crash_reproducer_is_checked_under_its_own_pipeline(tmp_path):
    recorded = f'{{-# external_resources: {{mlir_reproducer: {{pipeline: "builtin.module({BUFFERIZE},buffer-deallocation-pipeline)"}}}} #-}}'
    path = write(tmp_path, "crash.mlir", CHAIN + recorded)
    assert blamed(mlirguard.check(path, pipeline=path).results[0]) == [
        ("lifo-order", "buffer-deallocation-pipeline")
    ]
