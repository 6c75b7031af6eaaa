import subprocess

import pytest
from helpers.product import AIMED, BUFFERIZE, CHAIN, SCALAR, needs
from hypothesis import given, settings
from hypothesis import strategies as st

import mlirguard
from mlirguard.driver.dumps.log import changes_of, dumps_of

CALLS = """\
memref.global "private" constant @table : memref<2xi8> = dense<[3, 7]>
func.func private @divide(%x: i8) -> i8 {
  %seven = arith.constant 7 : i8
  %quotient = arith.ceildivsi %x, %seven : i8
  return %quotient : i8
}
func.func @main(%x: i8) -> i8 {
  %table = memref.get_global @table : memref<2xi8>
  %first = arith.constant 0 : index
  %again = arith.constant 0 : index
  %y = memref.load %table[%again] : memref<2xi8>
  %z = call @divide(%x) : (i8) -> i8
  %sum = arith.addi %y, %z : i8
  return %sum : i8
}
"""
ON_FUNCTIONS = "symbol-dce,func.func(cse,arith-expand),canonicalize"
TO_LLVM = "convert-linalg-to-loops,convert-scf-to-cf,convert-to-llvm,reconcile-unrealized-casts"


def log_of(text, passes, *flags, tool="mlir-opt-22"):
    command = [tool, f"--pass-pipeline=builtin.module({passes})", "--mlir-print-ir-after-all", *flags]
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    return f"$ {tool} model.mlir\n{done.stderr}{done.stdout}"


def judged(log, **options):
    results = mlirguard.check_text(log, "log.txt", dumps=True, **options).results
    return [
        (r.pipeline, r.verdict.value, *((f.rule.value, f.pass_name) for f in r.findings)) for r in results
    ]


@needs("mlir-opt-19", "mlir-opt-22")
@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--mlir-print-ir-before-all", "--mlir-print-debuginfo"],
        ["--mlir-print-ir-module-scope", "--mlir-disable-threading"],
        ["--mlir-print-op-generic"],
    ],
)
def test_the_pass_that_changed_a_function_is_named(flags):
    wrong = judged(log_of(CALLS, ON_FUNCTIONS, *flags, tool="mlir-opt-19"))
    assert [each for each in wrong if each[1] != "pass"] == [
        ("arith-expand", "fail", ("mismatch", "arith-expand"))
    ]


@needs("mlir-opt-22")
@pytest.mark.parametrize(
    ("before", "after", "nesting"), [("", "", "{}"), ("module { module @inner {", "}}", "builtin.module({})")]
)
def test_a_correct_log_passes(before, after, nesting):
    log = log_of(before + CALLS + after, "symbol-dce," + nesting.format(ON_FUNCTIONS))
    assert {each[1] for each in judged(log)} == {"pass"}


@needs("mlir-opt-22")
def test_order_counts_once_and_the_lowering_is_judged_whole():
    log = log_of(CHAIN, f"symbol-dce,{BUFFERIZE},buffer-deallocation-pipeline,{TO_LLVM}")
    (failed,) = [each for each in judged(log, skip_inputs=AIMED) if each[1] != "pass"]
    assert failed[2] == ("lifo-order", failed[0])
    free = judged(log, pool="none", skip_inputs=AIMED)
    assert {each[1] for each in free} == {"pass"} and "convert-to-llvm" in free[-1][0]


@needs("mlir-opt-22")
def test_a_finding_points_into_the_log():
    log = log_of(CHAIN, "symbol-dce,linalg-generalize-named-ops").replace("arith.subf", "arith.addf")
    (finding,) = mlirguard.check_text(log, "log.txt", dumps=True).findings
    assert finding.pass_name == "linalg-generalize-named-ops"
    assert log.split("\n")[finding.location.line - 1] == finding.location.text


def dump(title, body="func.func @f() {\n  return\n}"):
    return f"// -----// IR Dump {title} //----- //\n{body}\n\n"


@pytest.mark.parametrize(
    ("log", "verdict", "said"),
    [
        (CHAIN, "error", "no `IR Dump` banner"),
        (dump("After A (a)") + dump("After B (b)"), "unknown", "no dump differs"),
        (dump("After A (a)") + dump("After B (b)", "func.func @f() {\n  my.own syntax\n}"), "unknown", "--mlir-print-op-generic"),
        (dump("After A (a)") + dump("After B Failed (b)"), "fail", "the pass b reported failure"),
    ],
)  # fmt: skip
def test_a_log_with_nothing_to_judge_says_why(log, verdict, said):
    (result,) = mlirguard.check_text(log, dumps=True).results
    assert result.verdict.value == verdict
    assert said in " ".join([*result.reasons, *(finding.message for finding in result.findings)])


@pytest.mark.parametrize(
    ("banner", "name"),
    [
        ("// -----// IR Dump After CSE (cse) ('func.func' operation: @f) //----- //", "cse"),
        ("// -----// IR Dump After CSEPass: cse{a=(1)} //----- //", "cse"),
        ("// *** IR Dump After CSE ***", "CSE"),
    ],
)
def test_each_version_s_banner(banner, name):
    assert dumps_of([banner, "module {", "}"])[0].pass_name == name


LINES = [
    *("// IR Dump After A (a)", "// IR Dump Before B: b", "// IR Dump After ", "module {", "  module {", "}", "  }"),
    *("func.func @f() {", "  func.func @f() {", "    func.func @g() {", "  func.func @g()", "#map = 1", "#loc", "{-#", "#-}", ""),
]  # fmt: skip


@settings(max_examples=500)
@given(st.lists(st.sampled_from(LINES), max_size=25))
def test_any_log_gives_states_that_keep_their_lines(log):
    for change in changes_of(log, dumps_of(log)):
        for state in (change.before, change.after):
            assert all(line in ("", log[row]) for row, line in enumerate(state.text().split("\n")))


@needs("mlir-opt-19")
def test_time_stamps_before_the_lines_change_nothing():
    log = log_of(CALLS, "cse,arith-expand", tool="mlir-opt-19")
    stamped = "".join(f"2024-01-01T00:00:00.1234567Z {line}\n" for line in log.splitlines())
    assert judged(stamped) == judged(log) == [("arith-expand", "fail", ("mismatch", "arith-expand"))]


def test_the_command_that_repeats_a_run_reads_the_log_as_one():
    banner = "// -----// IR Dump {} CSE (cse) //----- //\n"
    log = banner.format("Before") + SCALAR + banner.format("After") + SCALAR.replace("addi", "muli")
    (finding,) = mlirguard.check_text(log, "log.txt", dumps=True).findings
    (command,) = (note.message for note in finding.notes if "to repeat" in note.message)
    assert "--dumps" in command and "--against" not in command
