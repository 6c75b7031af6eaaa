import pytest
from helpers.product import cli, write
from hypothesis import given
from hypothesis import strategies as st

from mlirguard.driver.expectations import parse, verified
from mlirguard.driver.job import Job
from mlirguard.driver.options import Options
from mlirguard.results import Finding, Location, Note, Result, Rule, Stage, Verdict
from mlirguard.support.errors import InputError


def verdicts(text, verdict=Verdict.FAIL):
    notes = (Note("allocated here", Location("m", 1, 1)), Note("on some path"))
    leak = Finding(Rule.LEAK, Stage.STATIC, "%a leaks 12 bytes", Location("m", 3, 1), notes)
    result = Result("m", verdict=verdict, findings=[leak] * (verdict == Verdict.FAIL))
    return [each.verdict.value for each in verified(Job("m", Options(), text.encode()), [result])]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a\nb\nc // expected-error {{%a leaks}}", ["pass"]),
        ("a\n// expected-error@+1 {{[leak]}}\nc", ["pass"]),
        ("// expected-error @below {{leak}}\n// expected-note @-1 {{allocated}}\nc", ["pass"]),
        ("a\nb\nc\n// expected-error-re @above {{leaks {{[0-9]+}} bytes}}", ["pass"]),
        (
            "a\nb\nc // expected-error-re {{leaks {{[[:digit:]]+[[:space:]][^[:upper:][:punct:]]+}} [}}",
            ["pass"],
        ),
        ("a\nb\nc // expected-error-re {{leaks {{[[:alpha:]]+}} bytes}}", ["fail", "fail"]),
        ("a\nb\nc // expected-error-re {{bytes {{[[]l[:alpha:e]+k]}}}}", ["pass"]),
        ("a\nb\nc // expected-error-re {{{{[[:vowel:]]}}}}", ["error"]),
        ("a\nb\nc", ["fail"]),
        ("a\nb // expected-error {{leak}}\nc", ["fail", "fail"]),
        ("a\nb // expected-note {{allocated}}\nc // expected-error {{leak}}", ["fail", "fail"]),
        ("a\nb\nc // expected-error {{leak}}\n// expected-error @above {{leak}}", ["pass", "fail"]),
        ("a\nb\nc // expected-error {{leak", ["error"]),
        ("a\nb\nc // expected-error-re {{{{(}}}}", ["error"]),
    ],
)
def test_findings_are_held_to_the_comments(text, expected):
    assert verdicts(text) == expected


def test_what_was_not_checked_stays_unknown():
    assert verdicts("a", Verdict.UNKNOWN) == ["unknown"]


@pytest.mark.parametrize(("step", "status"), [("", 0), ('"mine.touch"(%kept) : (memref<4xf32>) -> ()', 3)])
@pytest.mark.parametrize("frees", [True, False])
def test_a_gap_is_unknown_with_or_without_an_expected_finding(tmp_path, step, frees, status):
    text = f"""func.func @f() {{
      %lost = memref.alloc() : memref<4xf32> {"" if frees else "// expected-error {{leak}}"}
      %kept = memref.alloc() : memref<4xf32>
      {step}
      memref.dealloc %kept : memref<4xf32>
      {"memref.dealloc %lost : memref<4xf32>" * frees}
      return
    }}"""
    assert cli("check", "--verify-diagnostics", write(tmp_path, "m.mlir", text)).returncode == status


PIECES = [
    "// ",
    "expected-error",
    "expected-note",
    "-re",
    " @below",
    " @above",
    "@+1",
    "@-9",
    " {{",
    "}}",
    "\n",
    "x",
    "(",
    "*",
]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_text_gives_expectations_or_a_placed_error(text):
    try:
        assert all(
            f"expected-{e.kind}" in e.place.text and e.written in e.place.text for e in parse(text, "m")
        )
    except InputError as error:
        assert str(error).startswith("m:")
