import os

import pytest
from helpers.product import SCALAR, needs, write
from hypothesis import given
from hypothesis import strategies as st

from mlirguard.driver.options import Options
from mlirguard.pipeline.syntax import parse
from mlirguard.replay.calls import chains_of
from mlirguard.replay.planning import plan_of
from mlirguard.replay.planning import tests_in as found_in
from mlirguard.replay.run_lines import pipes_of
from mlirguard.support.errors import InputError


def plan(tmp_path, header, name="t.mlir", body=SCALAR, **options):
    return plan_of([str(write(tmp_path, name, f"{header}\n{body}"))], Options(**options))


def calls(planned):
    return [(job.options.opt, job.options.pipeline, *job.options.opt_arg) for job in planned.jobs]


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("// RUN: my-opt %s -cse | FileCheck %s", [("my-opt", "--cse")]),
        ("// RUN: my-opt -cse < %s 2>&1 | FileCheck %s", [("my-opt", "--cse")]),
        ("// RUN: cat %s | my-opt --cse - -o -", [("my-opt", "--cse")]),
        ("// RUN: env A=1 my-opt -split-input-file \\\n// RUN:  %s --mlir-print-local-scope -cse", [("my-opt", "--cse")]),
        ("// RUN: my-opt %s -p 'builtin.module(cse)' --my-level 2", [("my-opt", "builtin.module(cse)", "--my-level=2")]),
        ('// RUN: my-opt %s -tile="a=1 b=2"', [("my-opt", "--'tile=a=1 b=2'")]),
        ("// RUN: my-opt %s -a | my-opt -b | my-opt | FileCheck %s", [("my-opt", "--a --b")]),
        ("// RUN: my-opt %s -a -o %t && my-opt %t -b", [("my-opt", "--a"), ("my-opt", "--a --b")]),
        ("// RUN: my-opt %s -a > %t1\n// RUN: my-opt -b %t1", [("my-opt", "--a"), ("my-opt", "--a --b")]),
        ("// RUN: my-opt %s -a | FileCheck %s\n// RUN: my-opt %s -a | FileCheck %s --check-prefix=B", [("my-opt", "--a")]),
        ("// DEFINE: %{p} = -a\n// RUN: my-opt %s %{p}\n// REDEFINE: %{p} = -b\n// RUN: my-opt %s %{p}", [("my-opt", "--a"), ("my-opt", "--b")]),
        ("// RUN: my-opt %s -a\n// END.\n// RUN: my-opt %s -b", [("my-opt", "--a")]),
    ],
)  # fmt: skip
def test_the_calls_of_a_run_line(tmp_path, header, expected):
    assert calls(plan(tmp_path, header)) == expected


def test_a_first_pass_may_have_several_options(tmp_path):
    (job,) = plan(tmp_path, '// RUN: my-opt %s -tile="a=1 b=2" -cse').jobs
    assert [element.text for element in parse(job.options.pipeline)] == ["tile{a=1 b=2}", "cse"]


@needs("mlir-opt-22")
def test_the_tool_says_which_flags_are_passes(tmp_path):
    planned = plan(tmp_path, "// RUN: %{my_opt} %s -cse -verify-region-info", opt="mlir-opt-22")
    assert calls(planned) == [("mlir-opt-22", "--cse", "--verify-region-info")]


@needs("mlir-opt-22")
@pytest.mark.parametrize(("flag", "skipped"), [("--no-such-pass", 0), ("--show-dialects", 1)])
def test_a_pass_that_the_tool_lacks_is_not_skipped(tmp_path, flag, skipped):
    planned = plan(tmp_path, f"// RUN: mlir-opt-22 %s -cse\n// RUN: mlir-opt-22 %s {flag}")
    assert (len(planned.jobs), planned.skipped["call", "with no pass"]) == (2 - skipped, skipped)


@pytest.mark.parametrize("name", ["a b.mlir", "it's $(x); %t.mlir"])
def test_a_path_stays_text(tmp_path, name):
    (job,) = plan(tmp_path, "// RUN: my-opt %s -cse", name).jobs
    assert (os.path.basename(job.file), job.refusal) == (name, None)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_test_that_windows_saved(tmp_path, encoding):
    text = f"// RUN: my-opt %s \\\n// RUN: -cse\n{SCALAR}".replace("\n", "\r\n")
    planned = plan_of([str(write(tmp_path, "t.mlir", text.encode(encoding)))], Options())
    assert calls(planned) == [("my-opt", "--cse")]


@pytest.mark.parametrize(
    ("header", "said"),
    [
        ("// RUN: sed s/a/b/ %s | my-opt -cse", "comes from sed"),
        ("// RUN: my-translate %s > %t; my-opt -cse %t", "comes from my-translate"),
        ("// RUN: %my_opt %s -cse", "name the tool with --opt"),
        ("// RUN: my-opt %s -a | other-opt -b", "pipes my-opt into other-opt"),
        ("// RUN: my-opt %s -cse \\", "nothing continues it"),
        ("// RUN: my-opt %s -cse |", "lit cannot read"),
        ("// RUN: not my-opt %s -cse", "no RUN line runs a pass"),
        ("// XFAIL: *\n// RUN: my-opt %s -cse", "no RUN line runs a pass"),
        ("// RUN: my-opt %s | my-opt", "no RUN line runs a pass"),
        ("", "no RUN line runs a pass"),
    ],
)
def test_what_cannot_be_replayed_says_why(tmp_path, header, said):
    assert said in str(plan(tmp_path, header).jobs[-1].refusal)


def test_a_folder_stands_for_its_tests(tmp_path):
    for name in ("a.mlir", "deep/b.mlir", "Inputs/c.mlir", "d.txt"):
        write(tmp_path, name, "")
    assert [os.path.relpath(path, tmp_path) for path in found_in([str(tmp_path)])] == [
        "a.mlir",
        "deep/b.mlir",
    ]
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match=r"holds no \.mlir"):
        list(found_in([str(tmp_path / "empty")]))


WORDS = "RUN: DEFINE: REDEFINE: %{a} = x-opt not cat env | && || ; & ! < > >> 2>&1 \\ ' \" %s %t %% %if %else %{ %} %(line-9) -o -p - --a=b * \ufffc \ufffc00\ufffc"


@given(st.lists(st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=3), max_size=9), max_size=3))
def test_any_run_line_is_read_or_refused(lines):
    text = "\n".join("// RUN: " + " ".join(words) for words in lines)
    try:
        pipes = pipes_of(text, "t.mlir")
    except InputError as error:
        assert str(error).startswith("t.mlir: lit cannot read")
    else:
        assert all(chain.tool == "no-such-opt" for chain in chains_of(pipes, "no-such-opt"))
