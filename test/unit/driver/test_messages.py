import pytest
from helpers.product import CHAIN, SCALAR, check, needs, write

import mlirguard


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f"It crashes on this:\n```mlir\n{SCALAR}```\n", "Markdown fence"),
        (f"$ mlir-opt --cse m.mlir\n{SCALAR}", "lines of a log"),
        (f"{SCALAR}m.mlir:3:5: error: failed to legalize\n", "lines of a log"),
        (f"[12:00:01] compiling\n{SCALAR}", "lines of a log"),
        (f"// -----// IR Dump After CSE (cse) //----- //\n{SCALAR}done\n", "--dumps"),
    ],
)
def test_what_stands_around_a_module_is_named(text, said):
    assert said in check(text).errors[0]


def test_a_typo_is_not_taken_for_a_log():
    assert "log" not in check(SCALAR.replace("addi", "addy")).errors[0]


@needs("mlir-opt-22")
def test_the_tool_s_own_words_are_shown():
    (error,) = check(SCALAR.replace("arith.addi", "mine.add"), opt="mlir-opt-22", pipeline="cse").errors
    assert error.startswith("m.mlir:2:") and "mlir-opt-22 rejects it: " in error


@pytest.mark.parametrize(("pipeline", "is_idle"), [("cse", False), ("symbol-dce", True)])
def test_a_pipeline_that_changed_nothing_is_noted(pipeline, is_idle):
    assert any("changed nothing" in note for note in check(CHAIN, pipeline=pipeline).notes) == is_idle


def test_a_lone_private_function_is_the_entry():
    result = check(SCALAR.replace("func.func", "func.func private"), pipeline="symbol-dce")
    assert (result.entry, result.verdict.value) == ("twice", "pass")


@needs("mlir-opt-22")
@pytest.mark.parametrize(("first", "verdict"), [(":", "pass"), ("kill -SEGV $$", "unknown")])
def test_a_tool_that_crashes_only_once_is_reported(tmp_path, first, verdict):
    script = f'#!/bin/sh\n[ -e "$0.ran" ] || {{ : > "$0.ran"; {first}; }}\nexec mlir-opt-22 "$@"\n'
    (tool := write(tmp_path, "my-opt", script)).chmod(0o755)
    result = check(SCALAR, opt=tool, pipeline="cse", static_only=True)
    assert result.verdict == verdict
    assert all("died with SIGSEGV once" in reason for reason in result.reasons)


def test_a_module_that_only_the_tool_refuses_has_a_diagnostic(tmp_path):
    script = '#!/bin/sh\n! grep -q func || { echo "no functions" >&2; exit 1; }\n'
    (tool := write(tmp_path, "my-opt", script)).chmod(0o755)
    result = check(SCALAR, opt=tool, pipeline="cse")
    assert [note.message for note in result.diagnostics] == result.errors
    assert result.errors[0].endswith("cannot read the module: no functions")


def test_a_module_far_down_a_split_file_keeps_its_line():
    gap = 200_000
    text = f"{SCALAR.strip()}\n// -----" + "\n" * gap + "func.func @g() { return %nothing : i32 }"
    _, second = mlirguard.check_text(text, static_only=True).results
    assert second.diagnostics[0].location.line == SCALAR.strip().count("\n") + 2 + gap
